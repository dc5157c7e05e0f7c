#pragma once

// All in the header, so that it is compiled against your own MPI, and the library links none. It is
// not part of mezzo.h.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "mezzo/core/communicator.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The processes of an MPI communicator, for tensors on the CPU. It works on a duplicate, so your
/// own messages never meet its. It calls MPI only from the thread that calls Mezzo. A thread that
/// MPI's level does not allow, or a tensor that is not contiguous and on the CPU is an InputError,
/// and a failure of MPI a `std::runtime_error`.
class MpiCommunicator final : public Communicator {
 public:
  /// Every process of `processes` must call this. Throws InputError before `MPI_Init`.
  explicit MpiCommunicator(MPI_Comm processes) {
    int initialized = 0;
    check(MPI_Initialized(&initialized));
    if (initialized == 0) throw InputError("MpiCommunicator: call MPI_Init first");
    check_thread();
    check(MPI_Comm_dup(processes, &comm_));
    check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(comm_, &rank_));
    check(MPI_Comm_size(comm_, &size_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized == 0) MPI_Comm_free(&comm_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::unique_ptr<Pending> start_sum(const at::Tensor& values) override {
    const bool is_double = values.scalar_type() == at::kDouble;
    if (!is_double && values.scalar_type() != at::kFloat) {
      throw InputError("MpiCommunicator: only fp32 and fp64 tensors can be summed");
    }
    auto sum = std::make_unique<Sum>(values);
    for_each_piece(values, [&](std::byte* data, int bytes) {
      check(MPI_Iallreduce(MPI_IN_PLACE, data, bytes / static_cast<int>(values.element_size()),
                           is_double ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, comm_,
                           &sum->requests.emplace_back(MPI_REQUEST_NULL)));
    });
    return sum;
  }

  void broadcast(const at::Tensor& values, int root) override {
    for_each_piece(values, [&](std::byte* data, int bytes) {
      check(MPI_Bcast(data, bytes, MPI_BYTE, root, comm_));
    });
  }

 private:
  struct Sum final : Pending {
    explicit Sum(const at::Tensor& tensor) : values(std::make_unique<at::Tensor>(tensor)) {}
    Sum(const Sum&) = delete;
    Sum& operator=(const Sum&) = delete;
    // A collective cannot be cancelled, so MPI may still write to one that was abandoned.
    ~Sum() override {
      if (!requests.empty()) std::ignore = values.release();
    }

    bool poll() override {
      int done = 0;
      check(MPI_Testall(count(), requests.data(), &done, MPI_STATUSES_IGNORE));
      if (done != 0) requests.clear();
      return done != 0;
    }

    void wait() override {
      check(MPI_Waitall(count(), requests.data(), MPI_STATUSES_IGNORE));
      requests.clear();
    }

    int count() const { return static_cast<int>(requests.size()); }

    std::unique_ptr<at::Tensor> values;
    std::vector<MPI_Request> requests;
  };

  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw std::runtime_error("MPI failed: " + std::string(text.data(), length));
  }

  static void check_thread() {
    int level = MPI_THREAD_SINGLE;
    int is_main = 0;
    check(MPI_Query_thread(&level));
    check(MPI_Is_thread_main(&is_main));
    if (is_main != 0 || level >= MPI_THREAD_SERIALIZED) return;
    throw InputError(
        "MpiCommunicator: MPI allows calls only from the thread that started it. Call Mezzo from "
        "there, or ask MPI_Init_thread for MPI_THREAD_SERIALIZED");
  }

  // MPI counts in int.
  template <class Body>
  static void for_each_piece(const at::Tensor& values, const Body& body) {
    if (!values.is_cpu() || !values.is_contiguous()) {
      throw InputError("MpiCommunicator: a tensor must be contiguous and on the CPU");
    }
    check_thread();
    constexpr size_t kMaxBytes = size_t{1} << 30U;
    for (size_t start = 0; start < values.nbytes(); start += kMaxBytes) {
      body(static_cast<std::byte*>(values.data_ptr()) + start,
           static_cast<int>(std::min(kMaxBytes, values.nbytes() - start)));
    }
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace MEZZO_PUBLIC mezzo
