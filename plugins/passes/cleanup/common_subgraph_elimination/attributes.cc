#include "attributes.h"

#include <algorithm>

#include "originals.h"

namespace grapnel {
namespace {

// Few and adjacent, so that sketching a weight touches one page of the mapped file.
constexpr int64_t kSketchedElements = 8;

std::string_view Element(Tensor tensor, int64_t index) {
  if (tensor.type() == DType::kString) return tensor.string(index);
  const size_t size = SizeOf(tensor.type());
  const auto held = static_cast<size_t>(std::min(index, tensor.stored() - 1));
  return tensor.stored_bytes().substr(held * size, size);
}

// The bytes of the first `count` elements of a tensor of numbers.
std::string_view Prefix(Tensor tensor, int64_t count) {
  return tensor.stored_bytes().substr(0, static_cast<size_t>(count) * SizeOf(tensor.type()));
}

uint64_t HashTensor(Tensor tensor) {
  // The shortest encoding is the one that all others have in common.
  int64_t count = tensor.stored();
  while (count > 1 && Element(tensor, count - 1) == Element(tensor, count - 2)) --count;
  uint64_t hash = Sketch(tensor);
  if (tensor.type() != DType::kString) return Mix(hash, Prefix(tensor, count));
  for (int64_t i = 0; i < count; ++i) hash = Mix(hash, tensor.string(i));
  return hash;
}

bool SameTensor(Tensor a, Tensor b) {
  if (a.type() != b.type() || !std::ranges::equal(a.dims(), b.dims())) return false;
  const int64_t shared = a.type() == DType::kString ? 0 : std::min(a.stored(), b.stored());
  if (Prefix(a, shared) != Prefix(b, shared)) return false;
  for (int64_t i = shared; i < std::max(a.stored(), b.stored()); ++i) {
    if (Element(a, i) != Element(b, i)) return false;
  }
  return true;
}

// None for a list of tensors, which is compared as it is encoded.
Tensor SingleTensor(Attr attr) { return attr.is_list() ? Tensor() : attr.tensor(); }

}  // namespace

uint64_t Sketch(Tensor tensor) {
  auto hash = static_cast<uint64_t>(tensor.type());
  for (const int64_t size : tensor.dims()) hash = Mix(hash, static_cast<uint64_t>(size));
  for (int64_t i = 0; i < std::min(tensor.elements(), kSketchedElements); ++i) {
    hash = Mix(hash, Element(tensor, i));
  }
  return hash;
}

std::vector<NamedAttr> AttrsWithout(Node node, std::string_view ignored) {
  std::vector<NamedAttr> attrs = node.attrs();
  std::erase_if(attrs, [&](const NamedAttr& attr) { return attr.name == ignored; });
  return attrs;
}

uint64_t HashAttrs(const std::vector<NamedAttr>& attrs) {
  uint64_t hash = 0;
  for (const auto& [name, value] : attrs) {
    const Tensor tensor = SingleTensor(value);
    hash =
        tensor ? Mix(Mix(hash, name), HashTensor(tensor)) : Mix(Mix(hash, name), value.encoded());
  }
  return hash;
}

bool SameAttrs(const std::vector<NamedAttr>& a, const std::vector<NamedAttr>& b) {
  return std::ranges::equal(a, b, [](const NamedAttr& x, const NamedAttr& y) {
    if (x.name != y.name) return false;
    if (x.value == y.value) return true;
    const Tensor first = SingleTensor(x.value);
    const Tensor second = SingleTensor(y.value);
    return first && second && SameTensor(first, second);
  });
}

}  // namespace grapnel
