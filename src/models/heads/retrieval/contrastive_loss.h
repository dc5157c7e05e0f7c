#pragma once

#include "mezzo/models/retriever.h"

namespace mezzo {

// Retriever::loss, from the batch's embeddings: [queries, width] and [passages, width].
Loss contrastive_loss(const RetrievalBatch& batch, const at::Tensor& queries,
                      const at::Tensor& passages, double temperature);

}  // namespace mezzo
