#include <thread>

#include "host/loader/session.h"

namespace grapnel::host {
namespace {

int64_t Budget(const grapnel_session* s) {
  return s->call != nullptr ? s->call->max_bytes : kMaxMessageBytes;
}

const grapnel_tensor* NewTensor(grapnel_session* s, grapnel_dtype dtype, const int64_t* dims,
                                size_t rank, int64_t stored, void** data) {
  if (data == nullptr || IsRef(dtype))
    s->Fail("asked for a tensor of references, or gave no place for its data");
  if (!s->status.ok()) return nullptr;
  const Tensor* tensor = s->Lend(Tensor::Allocate(dtype, s->List(dims, rank), stored, Budget(s)));
  *data = tensor != nullptr ? tensor->writable_data() : nullptr;
  return tensor;
}

const grapnel_tensor* NewStringTensor(grapnel_session* s, const int64_t* dims, size_t rank,
                                      const grapnel_string* elements, size_t count) {
  std::vector<std::string> strings;
  int64_t spare = Budget(s);
  for (const grapnel_string text : s->List(elements, count)) {
    if (std::cmp_greater(text.size, spare)) return nullptr;
    spare -= std::ssize(strings.emplace_back(s->Text(text)));
  }
  return s->Lend(Tensor::FromStrings(s->List(dims, rank), std::move(strings)));
}

const grapnel_tensor* Reshape(grapnel_session* s, const grapnel_tensor* raw, const int64_t* dims,
                              size_t rank) {
  const auto* tensor = s->Own<Tensor>(raw, "a tensor");
  return tensor != nullptr ? s->Lend(tensor->Reshaped(s->List(dims, rank))) : nullptr;
}

const grapnel_tensor* Expand(grapnel_session* s, const grapnel_tensor* raw) {
  const auto* tensor = s->Own<Tensor>(raw, "a tensor");
  return tensor != nullptr ? s->Lend(tensor->Expanded(Budget(s))) : nullptr;
}

const grapnel_attr* NewAttr(grapnel_session* s, int32_t kind, int32_t is_list, const void* items,
                            size_t count) {
  if (kind < GRAPNEL_ATTR_INT || kind > GRAPNEL_ATTR_TENSOR || (is_list == 0 && count != 1) ||
      (items == nullptr && count > 0)) {
    s->Fail("described an attribute wrongly");
  }
  for (size_t i = 0; s->status.ok() && i < count; ++i) {
    if (kind == GRAPNEL_ATTR_TENSOR) {
      s->Own<Tensor>(static_cast<const grapnel_tensor* const*>(items)[i], "a tensor");
    } else if (kind == GRAPNEL_ATTR_STRING || kind == GRAPNEL_ATTR_FUNCTION) {
      s->Text(static_cast<const grapnel_string*>(items)[i]);
    } else if (kind == GRAPNEL_ATTR_SHAPE) {
      const grapnel_shape shape = static_cast<const grapnel_shape*>(items)[i];
      s->List(shape.dims, std::max(shape.rank, 0));
    }
  }
  if (!s->status.ok()) return nullptr;
  if (kind == GRAPNEL_ATTR_TYPE && is_list == 0) {
    return s->Lend(AttrValue::Type(static_cast<DType>(*static_cast<const int64_t*>(items))));
  }
  return s->Lend(AttrValue::FromItems(kind, is_list != 0, items, count));
}

std::vector<TensorPtr> OwnTensors(grapnel_session* s, const grapnel_tensor* const* raw,
                                  size_t count) {
  std::vector<TensorPtr> tensors;
  for (const grapnel_tensor* item : s->List(raw, count)) {
    if (const auto* tensor = s->Own<Tensor>(item, "a tensor"))
      tensors.push_back(tensor->shared_from_this());
  }
  return tensors;
}

size_t DeliverTensors(grapnel_session* s, const std::vector<TensorPtr>& tensors,
                      const grapnel_tensor** out, size_t capacity) {
  return Deliver(tensors, out, capacity, [&](const TensorPtr& tensor) { return s->Lend(tensor); });
}

size_t Evaluate(grapnel_session* s, grapnel_string name, const grapnel_tensor* const* raw_inputs,
                size_t input_count, const grapnel_named_attr* raw_attrs, size_t attr_count,
                int64_t max_bytes, const grapnel_tensor** out, size_t capacity) {
  const Symbol op(s->Text(name));
  const std::vector<TensorPtr> inputs = OwnTensors(s, raw_inputs, input_count);
  Attrs attrs;
  for (const grapnel_named_attr& entry : s->List(raw_attrs, attr_count)) {
    const auto* value =
        entry.value != nullptr ? s->Own<AttrValue>(entry.value, "an attribute") : nullptr;
    if (value != nullptr) attrs.Set(Symbol(s->Text(entry.name)), value->shared_from_this());
  }
  const OpSignature* signature = s->model.ops().Find(op);
  if (signature == nullptr || !s->status.ok()) return 0;
  DTypes types;
  for (const TensorPtr& input : inputs) types.push_back(input->dtype);
  CompleteAttrs(*signature, types, attrs);
  s->status.Update(CheckAttrs(*signature, attrs));
  const Typing& typing = *s->model.typings().Resolve(signature, attrs);
  return DeliverTensors(
      s, s->analysis.handlers().Evaluate(op, typing, attrs, inputs, std::min(max_bytes, Budget(s))),
      out, capacity);
}

size_t EvaluateNode(grapnel_session* s, grapnel_node handle,
                    const grapnel_tensor* const* raw_inputs, size_t input_count, int64_t max_bytes,
                    const grapnel_tensor** out, size_t capacity) {
  const NodeRef node = s->ReadNode(handle);
  const std::vector<TensorPtr> inputs = OwnTensors(s, raw_inputs, input_count);
  if (!s->status.ok()) return 0;
  return DeliverTensors(s,
                        s->analysis.handlers().Evaluate(node->op, *node->typing, node->attrs,
                                                        inputs, std::min(max_bytes, Budget(s))),
                        out, capacity);
}

void ParallelFor(grapnel_session* s, size_t count, size_t grain,
                 void (*body)(void*, size_t, size_t), void* state) {
  static const size_t kCores = std::max(1U, std::thread::hardware_concurrency());
  if (body == nullptr) return s->Fail("passed a null function");
  const size_t parts = std::clamp<size_t>(count / std::max<size_t>(grain, 1), 1, kCores);
  const size_t each = count / parts;
  std::vector<std::jthread> others;
  for (size_t part = 0; part + 1 < parts; ++part)
    others.emplace_back(body, state, part * each, (part + 1) * each);
  if (count > 0) body(state, (parts - 1) * each, count);
}

}  // namespace

const grapnel_value_api kValueApi = {sizeof(grapnel_value_api),
                                     NewTensor,
                                     NewStringTensor,
                                     Reshape,
                                     Expand,
                                     NewAttr,
                                     Evaluate,
                                     EvaluateNode,
                                     ParallelFor};

}  // namespace grapnel::host
