#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <tuple>

// What a scope runs for the ATen operation of each name. A call that Mezzo does not take goes on to
// LibTorch, as does one whose arguments do not fit, so that the error is LibTorch's own.
namespace mezzo::ops::stock {

using OptionalTensor = std::optional<at::Tensor>;

// products.cpp
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const OptionalTensor& bias);
at::Tensor matmul(const at::Tensor& a, const at::Tensor& b);
at::Tensor mm(const at::Tensor& a, const at::Tensor& b);
at::Tensor bmm(const at::Tensor& a, const at::Tensor& b);
at::Tensor addmm(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b,
                 const at::Scalar& beta, const at::Scalar& alpha);
at::Tensor baddbmm(const at::Tensor& addend, const at::Tensor& a, const at::Tensor& b,
                   const at::Scalar& beta, const at::Scalar& alpha);

// flagged.cpp
at::Tensor dropout(const at::Tensor& x, double rate, bool train);
at::Tensor relu(const at::Tensor& x);

// attention.cpp
at::Tensor scaled_dot_product_attention(const at::Tensor& q, const at::Tensor& k,
                                        const at::Tensor& v, const OptionalTensor& mask,
                                        double dropout, bool is_causal, std::optional<double> scale,
                                        bool enable_gqa);

// fused_layers.cpp: what PyTorch's MultiheadAttention and TransformerEncoderLayer call to infer.
std::tuple<at::Tensor, at::Tensor> native_multi_head_attention(
    const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t width,
    int64_t heads, const at::Tensor& qkv_weight, const at::Tensor& qkv_bias,
    const at::Tensor& out_weight, const at::Tensor& out_bias, const OptionalTensor& mask,
    bool need_weights, bool average_weights, std::optional<int64_t> mask_type);
at::Tensor transformer_encoder_layer_fwd(
    const at::Tensor& input, int64_t width, int64_t heads, const at::Tensor& qkv_weight,
    const at::Tensor& qkv_bias, const at::Tensor& out_weight, const at::Tensor& out_bias,
    bool use_gelu, bool norm_first, double eps, const at::Tensor& norm1_weight,
    const at::Tensor& norm1_bias, const at::Tensor& norm2_weight, const at::Tensor& norm2_bias,
    const at::Tensor& up_weight, const at::Tensor& up_bias, const at::Tensor& down_weight,
    const at::Tensor& down_bias, const OptionalTensor& mask, std::optional<int64_t> mask_type);

}  // namespace mezzo::ops::stock
