#include "mezzo/core/nccl_communicator.h"

#include "base/fail.h"

namespace mezzo {

std::shared_ptr<Communicator> with_nccl(const std::shared_ptr<Communicator>& /*host*/,
                                        at::Device /*gpu*/, std::chrono::seconds /*timeout*/) {
  fail("with_nccl: this build of Mezzo has no CUDA. Configure it with -DMEZZO_USE_CUDA=ON");
}

}  // namespace mezzo
