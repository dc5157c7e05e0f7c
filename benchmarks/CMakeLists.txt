find_package(benchmark REQUIRED)
add_executable(bench_matmul matmul.cpp)
mezzo_configure(bench_matmul)
target_link_libraries(bench_matmul PRIVATE mezzo_kernels benchmark::benchmark)

add_executable(train_step train_step.cpp)
mezzo_configure(train_step)
mezzo_use_torch(train_step)
target_link_libraries(train_step PRIVATE mezzo::mezzo nlohmann_json::nlohmann_json)
