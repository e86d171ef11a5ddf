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


class T5Forward:
    """The labels' logits at each position of a fixed start of the decoder."""

    def __init__(
        self, model: Any, start: list[int], labels: list[int], dtype: torch.dtype, device: torch.device
    ) -> None:
        config = model.config
        self._dtype, self._device, self.on_cpu = dtype, device, device.type == "cpu"
        self._heads, self._epsilon = config.num_heads, config.layer_norm_epsilon
        is_gelu = config.dense_act_fn == "gelu_new"  # which transformers spells out in eight operations
        self._activation = torch.nn.GELU("tanh") if is_gelu else model.encoder.block[0].layer[-1].DenseReluDense.act
        self._fused_gelu = (
            is_gelu
            and self.on_cpu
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
        self._bias_by_offset = bias[0, :, reach].to(device, torch.float32).contiguous()
        self._start = decoder.embed_tokens.weight[start].to(device, torch.float32)
        bias = decoder.block[0].layer[0].SelfAttention.compute_bias(len(start), len(start)).to(device, torch.float32)
        self._start_bias = bias + torch.full_like(bias, -torch.inf).triu(1)
        scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
        self._head = (model.lm_head.weight[labels].float() * decoder.final_layer_norm.weight * scale).to(device)

    def __call__(self, prompts: list[np.ndarray], with_prefix: bool = True) -> Tensor:
        """(prompts, decoder positions, labels). Without the prefix, the decoder stops at its first position."""
        tokens, lengths = padded(prompts, self._device, 1 if self.on_cpu else ALIGNMENT)
        is_padding = torch.arange(tokens.shape[1], device=self._device) >= lengths[:, None]
        mask = torch.where(is_padding, -torch.inf, 0.0)[:, None]
        return self._decode(self._encode(tokens, mask), mask.to(self._dtype), len(self._start) if with_prefix else 1)

    def _encode(self, tokens: Tensor, mask: Tensor) -> Tensor:
        places = torch.arange(tokens.shape[1], device=self._device)
        bias = self._bias_by_offset[:, (places - places[:, None]).clamp(-self._reach, self._reach) + self._reach]
        if self.on_cpu:
            is_real = mask[:, 0] == 0
            real, source = is_real.flatten().nonzero()[:, 0], is_real.flatten().cumsum(0) - 1
            stream, bias = self._embeddings[tokens[is_real]].float(), bias + mask[:, None]
            pad = lambda packed: packed.index_select(0, source).unflatten(0, tokens.shape)
            pack = lambda rows: rows.flatten(0, 1).index_select(0, real)
        else:
            stream, bias = self._embeddings[tokens].float(), bias.to(self._dtype) + mask[:, None].to(self._dtype)
            pad = pack = lambda rows: rows
        for attention, feed_forward in self._encoder:
            mixed = pack(self._attend(pad(self._read(stream, attention)), bias, fused=not self.on_cpu))
            stream += functional.linear(mixed, attention.outward)
            stream += self._transform(stream, feed_forward)
        return pad(self._normalise(stream).to(self._dtype))

    def _decode(self, memory: Tensor, mask: Tensor, positions: int) -> Tensor:
        stream = self._start[:positions].repeat(len(memory), 1, 1)
        bias = self._start_bias[..., :positions, :positions]
        for attention, cross, feed_forward in self._decoder:
            stream += functional.linear(self._attend(self._read(stream, attention), bias), attention.outward)
            queries = self._read(stream, cross).unflatten(-1, (self._heads, -1))
            queries = torch.einsum("bphd,hdw->bphw", queries, cross.keys)
            read = torch.baddbmm(mask, queries.flatten(1, 2), memory.mT).softmax(-1) @ memory
            mixed = torch.einsum("bphw,hdw->bphd", read.reshape(queries.shape), cross.values)
            stream += functional.linear(mixed.flatten(2), cross.outward)
            stream += self._transform(stream, feed_forward)
        return functional.linear(self._normalise(stream), self._head)

    def _attend(self, projected: Tensor, bias: Tensor, fused: bool = False) -> Tensor:
        parts = projected.unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if fused:
            mixed = functional.scaled_dot_product_attention(*parts, attn_mask=bias, scale=1.0)
        else:  # on a CPU this is over twice as fast
            queries, keys, values = parts.contiguous()
            mixed = (queries @ keys.mT).float().add_(bias).softmax(-1).to(self._dtype) @ values
        return mixed.transpose(1, 2).flatten(2)

    def _transform(self, stream: Tensor, layer: _FeedForward) -> Tensor:
        normalised = self._normalise(stream).to(self._dtype)
        if self._fused_gelu:
            hidden = torch.ops.mkldnn._linear_pointwise(normalised, layer.inward, None, "gelu", [], "tanh")
        else:
            hidden = self._activation(functional.linear(normalised, layer.inward))
        if layer.gated is not None:
            hidden *= functional.linear(normalised, layer.gated)
        return functional.linear(hidden, layer.outward)

    def _read(self, stream: Tensor, layer: _Sublayer) -> Tensor:
        return functional.linear(self._normalise(stream).to(self._dtype), layer.inward)

    def _normalise(self, stream: Tensor) -> Tensor:
        if not self.on_cpu:  # one kernel there, but slower here
            return functional.rms_norm(stream, stream.shape[-1:], eps=self._epsilon)
        mean_square = torch.linalg.vector_norm(stream, dim=-1, keepdim=True).square() / stream.shape[-1]
        return stream * (mean_square + self._epsilon).rsqrt()

    def _join(self, *linears: Any, norm: Any = None) -> Tensor:
        weight = torch.cat([linear.weight for linear in linears]).float()
        return (weight if norm is None else weight.mul_(norm.weight)).to(self._device, self._dtype)

    def _attention(self, layer: Any) -> _Sublayer:
        part = layer.SelfAttention
        return _Sublayer(self._join(part.q, part.k, part.v, norm=layer.layer_norm), self._join(part.o))

    def _cross_attention(self, layer: Any, encoder_norm: Any) -> _CrossAttention:
        part = layer.EncDecAttention
        keys, values = (
            self._join(each, norm=encoder_norm).unflatten(0, (self._heads, -1)) for each in (part.k, part.v)
        )
        return _CrossAttention(self._join(part.q, norm=layer.layer_norm), self._join(part.o), keys, values)

    def _feed_forward(self, layer: Any) -> _FeedForward:
        part, norm = layer.DenseReluDense, layer.layer_norm
        if hasattr(part, "wi"):
            return _FeedForward(self._join(part.wi, norm=norm), self._join(part.wo), None)
        return _FeedForward(self._join(part.wi_0, norm=norm), self._join(part.wo), self._join(part.wi_1, norm=norm))
