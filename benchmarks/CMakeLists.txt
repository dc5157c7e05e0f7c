find_package(benchmark REQUIRED)
add_executable(bench_matmul matmul.cpp)
mezzo_configure(bench_matmul)
target_link_libraries(bench_matmul PRIVATE mezzo_kernels benchmark::benchmark)

add_executable(train_step train_step.cpp)
mezzo_configure(train_step)
mezzo_use_torch(train_step)
target_link_libraries(train_step PRIVATE mezzo_heads mezzo_amp nlohmann_json::nlohmann_json)

add_executable(stock_step stock_step.cpp)
mezzo_configure(stock_step)
mezzo_use_torch(stock_step)
target_link_libraries(stock_step PRIVATE mezzo_ops nlohmann_json::nlohmann_json)

add_executable(gradient_error gradient_error.cpp)
mezzo_configure(gradient_error)
mezzo_use_torch(gradient_error)
target_link_libraries(gradient_error PRIVATE mezzo_flags mezzo_train)
