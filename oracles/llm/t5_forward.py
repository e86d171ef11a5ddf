"""T5's forward pass, cut down to the few logits that a judge needs.

It computes what `T5ForConditionalGeneration` does, from the same weights, with less work:

- Norm gains are folded into the next matrix, and matrices that share an input are joined.
- Cross-attention projects the few decoder positions, not every encoder position: q.(K e) = (K'q).e
- The output head has only the labels' rows.
- On a CPU, prompts lie end to end, and are padded only for attention.

Only matrix products run in the working precision. The residual stream stays in float32. A pass takes the same
operations for any number of prompts, and reads nothing back from the device.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers.activations import ACT2FN

from .devices import padded

ALIGNMENT = 16  # fused attention would copy, in every layer, a bias whose rows are not a multiple of this


@dataclass(frozen=True)
class _Sublayer:
    inward: Tensor  # reads the normalised stream
    outward: Tensor  # writes to the stream


@dataclass(frozen=True)
class _CrossAttention(_Sublayer):
    keys: Tensor  # (heads, head size, width)
    values: Tensor


@dataclass(frozen=True)
class _FeedForward(_Sublayer):
    gated: Tensor | None  # the original T5 has no gate


class _Padded:
    """How the stream lies between attentions: a row for each prompt, as attention takes it."""

    def pad(self, stream: Tensor) -> Tensor:
        return stream

    def pack(self, rows: Tensor) -> Tensor:
        return rows


class _Packed(_Padded):
    """The prompts end to end. Padding repeats a prompt's last token, which the mask hides."""

    def __init__(self, is_real: Tensor) -> None:
        self._shape = is_real.shape
        self._real, self._source = is_real.flatten().nonzero()[:, 0], is_real.flatten().cumsum(0) - 1

    def pad(self, stream: Tensor) -> Tensor:
        return stream.index_select(0, self._source).unflatten(0, self._shape)

    def pack(self, rows: Tensor) -> Tensor:
        return rows.flatten(0, 1).index_select(0, self._real)


class T5Forward:
    """The labels' logits at each position of a fixed start of the decoder."""

    def __init__(
        self, model: Any, start: list[int], labels: list[int], dtype: torch.dtype, device: torch.device
    ) -> None:
        config = model.config
        self._dtype, self._device, self.on_cpu = dtype, device, device.type == "cpu"
        self._heads, self._epsilon = config.num_heads, config.layer_norm_epsilon
        self._is_gelu = config.dense_act_fn == "gelu_new"  # which transformers spells out in eight operations
        self._activation = torch.nn.GELU("tanh") if self._is_gelu else ACT2FN[config.dense_act_fn]
        self._has_onednn = (
            self.on_cpu
            and torch.backends.mkldnn.is_available()
            and torch.backends.cpu.get_cpu_capability().startswith("AVX")
            and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
        )
        encoder, decoder = model.encoder, model.decoder
        self._embeddings = encoder.embed_tokens.weight.to(device)
        self._encoder = [(self._attention(b.layer[0]), self._feed_forward(b.layer[1])) for b in encoder.block]
        self._decoder = [
            (
                self._attention(b.layer[0]),
                self._cross_attention(b.layer[1], encoder.final_layer_norm),
                self._feed_forward(b.layer[2]),
            )
            for b in decoder.block
        ]
        # Past the greatest distance that T5 tells apart, the bias stays the same.
        self._reach = reach = config.relative_attention_max_distance
        bias = encoder.block[0].layer[0].SelfAttention.compute_bias(reach + 1, 2 * reach + 1)
        self._bias_by_offset = bias[0, :, reach].to(device, dtype).contiguous()
        self._start = decoder.embed_tokens.weight[start].to(device, torch.float32)
        bias = decoder.block[0].layer[0].SelfAttention.compute_bias(len(start), len(start)).to(device, dtype)
        self._start_bias = bias + torch.full_like(bias, -torch.inf).triu(1)
        scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
        self._head = (model.lm_head.weight[labels].float() * decoder.final_layer_norm.weight * scale).to(device)

    def __call__(self, prompts: list[np.ndarray], with_prefix: bool = True) -> Tensor:
        """(prompts, decoder positions, labels). Without the prefix, the decoder stops at its first position."""
        tokens, lengths = padded(prompts, self._device, 1 if self.on_cpu else ALIGNMENT)
        is_padding = torch.arange(tokens.shape[1], device=self._device) >= lengths[:, None]
        mask = torch.where(is_padding, -torch.inf, 0.0).to(self._dtype)[:, None]
        layout = _Packed(~is_padding) if self.on_cpu else _Padded()
        return self._decode(self._encode(tokens, mask, layout), mask, len(self._start) if with_prefix else 1)

    def _encode(self, tokens: Tensor, mask: Tensor, layout: _Padded) -> Tensor:
        places = torch.arange(tokens.shape[1], device=self._device)
        offsets = (places - places[:, None]).clamp(-self._reach, self._reach) + self._reach
        bias = self._bias_by_offset[:, offsets] + mask[:, None]
        stream = self._embeddings[layout.pack(tokens)].float()
        for attention, feed_forward in self._encoder:
            mixed = self._attend(layout.pad(self._read(stream, attention)), bias, fused=not self.on_cpu)
            stream += self._times(layout.pack(mixed), attention.outward)
            stream += self._transform(stream, feed_forward)
        return layout.pad(self._normalise(stream).to(self._dtype))

    def _decode(self, memory: Tensor, mask: Tensor, positions: int) -> Tensor:
        stream = self._start[:positions].repeat(len(memory), 1, 1)
        bias = self._start_bias[..., :positions, :positions].repeat(len(memory), 1, 1, 1)
        for attention, cross, feed_forward in self._decoder:
            stream += self._times(self._attend(self._read(stream, attention), bias), attention.outward)
            queries = self._read(stream, cross).unflatten(-1, (self._heads, -1))
            queries = torch.einsum("bphd,hdw->bphw", queries, cross.keys)
            read = torch.baddbmm(mask, queries.flatten(1, 2), memory.mT).softmax(-1) @ memory
            mixed = torch.einsum("bphw,hdw->bphd", read.reshape(queries.shape), cross.values)
            stream += self._times(mixed.flatten(2), cross.outward)
            stream += self._transform(stream, feed_forward)
        return functional.linear(self._normalise(stream), self._head)

    def _attend(self, projected: Tensor, bias: Tensor, fused: bool = False) -> Tensor:
        parts = projected.unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if fused:
            mixed = functional.scaled_dot_product_attention(*parts, attn_mask=bias, scale=1.0)
        else:  # on a CPU this is over twice as fast
            queries, keys, values = parts.flatten(1, 2)
            weights = torch.baddbmm(bias.flatten(0, 1), queries, keys.mT)
            mixed = (torch.softmax(weights, -1, out=weights) @ values).unflatten(0, (-1, self._heads))
        return mixed.transpose(1, 2).flatten(2)

    def _transform(self, stream: Tensor, layer: _FeedForward) -> Tensor:
        normalised = self._normalise(stream).to(self._dtype)
        if self._has_onednn and self._is_gelu:
            hidden = torch.ops.mkldnn._linear_pointwise(normalised, layer.inward, None, "gelu", [], "tanh")
        else:
            hidden = self._activation(self._times(normalised, layer.inward))
        if layer.gated is not None:
            hidden *= self._times(normalised, layer.gated)
        return self._times(hidden, layer.outward)

    def _times(self, inputs: Tensor, weight: Tensor) -> Tensor:
        if self._has_onednn:
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "")
        return functional.linear(inputs, weight)

    def _read(self, stream: Tensor, layer: _Sublayer) -> Tensor:
        return self._times(self._normalise(stream).to(self._dtype), layer.inward)

    def _normalise(self, stream: Tensor) -> Tensor:
        if not self.on_cpu:  # one kernel there, but slower here
            return functional.rms_norm(stream, stream.shape[-1:], eps=self._epsilon)
        mean_square = torch.linalg.vector_norm(stream, dim=-1, keepdim=True).square() / stream.shape[-1]
        return stream * (mean_square + self._epsilon).rsqrt()

    def _matrix(self, *linears: Any, norm: Any = None) -> Tensor:
        """For `_times`. oneDNN would otherwise bring it into its own layout for every product."""
        weight = self._join(*linears, norm=norm)
        return torch.ops.mkldnn._reorder_linear_weight(weight, None) if self._has_onednn else weight

    def _join(self, *linears: Any, norm: Any = None) -> Tensor:
        weight = torch.cat([linear.weight for linear in linears]).float()
        return (weight if norm is None else weight.mul_(norm.weight)).to(self._device, self._dtype)

    def _attention(self, layer: Any) -> _Sublayer:
        part = layer.SelfAttention
        return _Sublayer(self._matrix(part.q, part.k, part.v, norm=layer.layer_norm), self._matrix(part.o))

    def _cross_attention(self, layer: Any, encoder_norm: Any) -> _CrossAttention:
        part = layer.EncDecAttention
        keys, values = (
            self._join(each, norm=encoder_norm).unflatten(0, (self._heads, -1)) for each in (part.k, part.v)
        )
        return _CrossAttention(self._matrix(part.q, norm=layer.layer_norm), self._matrix(part.o), keys, values)

    def _feed_forward(self, layer: Any) -> _FeedForward:
        part, norm = layer.DenseReluDense, layer.layer_norm
        if hasattr(part, "wi"):
            return _FeedForward(self._matrix(part.wi, norm=norm), self._matrix(part.wo), None)
        return _FeedForward(
            self._matrix(part.wi_0, norm=norm), self._matrix(part.wo), self._matrix(part.wi_1, norm=norm)
        )
