#include "host/values/tensor.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "host/values/huge_pages.h"

namespace grapnel::host {

static_assert(std::endian::native == std::endian::little, "weights are used as files hold them");

namespace {

// Not aligned to a huge page as arrays are: malloc cannot give a freed block to an aligned request
// of the same size, and an interpreter frees a tensor for each that it makes.
std::shared_ptr<char[]> NewBuffer(size_t bytes) {
  std::shared_ptr<char[]> buffer(new char[bytes]);
  if (bytes >= HugePageAllocator<char>::kLeast) {
    static const auto kPage = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t skew = reinterpret_cast<uintptr_t>(buffer.get()) % kPage;
    madvise(buffer.get() - skew, bytes + skew, MADV_HUGEPAGE);
  }
  return buffer;
}

}  // namespace

std::optional<int64_t> ElementCount(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) return std::nullopt;
  // Zeros are left out of the product so that no part of an empty shape overflows either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : dims) {
    empty |= size == 0;
    if (size < 0 || (size > 0 && __builtin_mul_overflow(product, size, &product)))
      return std::nullopt;
  }
  return empty ? 0 : product;
}

Tensor::Tensor(DType dtype, std::span<const int64_t> dims)
    : grapnel_tensor{sizeof(grapnel_tensor), dtype}, dims_(dims.begin(), dims.end()) {
  self = static_cast<const grapnel_tensor*>(this);
  this->dims = dims_.data();
  rank = dims_.size();
}

TensorPtr Tensor::View(DType dtype, std::span<const int64_t> dims, int64_t stored, const void* data,
                       std::shared_ptr<const void> owner) {
  const std::optional<int64_t> elements = ElementCount(dims);
  if (!elements || stored < std::min<int64_t>(*elements, 1)) return nullptr;
  auto tensor = std::make_shared<Tensor>(dtype, dims);
  tensor->elements = *elements;
  tensor->stored = std::min(stored, *elements);
  // Never null, so that an empty tensor can be passed to memcpy.
  tensor->data = data != nullptr ? data : "";
  tensor->owner_ = std::move(owner);
  return tensor;
}

TensorPtr Tensor::Allocate(DType dtype, std::span<const int64_t> dims, int64_t stored,
                           int64_t max_bytes) {
  const std::optional<int64_t> elements = ElementCount(dims);
  const auto width = static_cast<int64_t>(grapnel_dtype_size(dtype));
  if (!elements || width == 0) return nullptr;
  if (stored < 0 || stored > *elements) stored = *elements;
  if (stored > std::min(max_bytes, kMaxMessageBytes) / width) return nullptr;
  const std::shared_ptr<char[]> buffer = NewBuffer(static_cast<size_t>(stored * width));
  return View(dtype, dims, stored, buffer.get(), buffer);
}

TensorPtr Tensor::FromBytes(DType dtype, std::span<const int64_t> dims, std::string_view bytes) {
  static constexpr char kZero[16] = {};
  const size_t width = grapnel_dtype_size(dtype);
  if (width == 0 || bytes.size() % width != 0) return nullptr;
  if (bytes.empty()) bytes = {kZero, width};
  TensorPtr tensor = Allocate(dtype, dims, static_cast<int64_t>(bytes.size() / width));
  if (tensor) std::memcpy(tensor->writable_data(), bytes.data(), tensor->stored_bytes().size());
  return tensor;
}

TensorPtr Tensor::FromStrings(std::span<const int64_t> dims, std::vector<std::string> strings) {
  struct Storage {
    std::vector<std::string> strings;
    std::vector<grapnel_string> views;
  };
  if (strings.empty()) strings.emplace_back();
  const auto storage = std::make_shared<Storage>(Storage{std::move(strings), {}});
  for (const std::string& text : storage->strings) storage->views.push_back(ToC(text));
  return View(GRAPNEL_DT_STRING, dims, std::ssize(storage->views), storage->views.data(), storage);
}

TensorPtr Tensor::Reshaped(std::span<const int64_t> new_dims) const {
  if (ElementCount(new_dims) != elements) return nullptr;
  return View(dtype, new_dims, stored, data, owner_);
}

TensorPtr Tensor::Expanded(int64_t max_bytes) const {
  if (stored == elements) return shared_from_this();
  const size_t width = element_size();
  if (elements > std::min(max_bytes, kMaxMessageBytes) / static_cast<int64_t>(width))
    return nullptr;
  // The text of strings stays with this tensor, which the copy therefore keeps alive.
  const auto storage = std::make_shared<std::pair<std::string, TensorPtr>>("", shared_from_this());
  std::string& bytes = storage->first;
  bytes.reserve(elements * width);
  bytes = stored_bytes();
  const std::string_view last = stored_bytes().substr(bytes.size() - width);
  for (int64_t i = stored; i < elements; ++i) bytes += last;
  return View(dtype, dims_, elements, bytes.data(), storage);
}

size_t Tensor::element_size() const {
  return dtype == GRAPNEL_DT_STRING ? sizeof(grapnel_string) : grapnel_dtype_size(dtype);
}

std::string_view Tensor::stored_bytes() const {
  return {static_cast<const char*>(data), static_cast<size_t>(stored) * element_size()};
}

std::string_view Tensor::element(int64_t index) const {
  index = std::min(index, stored - 1);
  if (dtype == GRAPNEL_DT_STRING) return FromC(static_cast<const grapnel_string*>(data)[index]);
  return stored_bytes().substr(index * element_size(), element_size());
}

int64_t Tensor::integer(int64_t index) const {
  const std::string_view bytes = element(index);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof(bits)));
  switch (dtype) {
    case GRAPNEL_DT_BOOL:
      return bits != 0;
    case GRAPNEL_DT_INT8:
    case GRAPNEL_DT_QINT8:
      return static_cast<int8_t>(bits);
    case GRAPNEL_DT_INT16:
    case GRAPNEL_DT_QINT16:
      return static_cast<int16_t>(bits);
    case GRAPNEL_DT_INT32:
    case GRAPNEL_DT_QINT32:
      return static_cast<int32_t>(bits);
    default:
      return static_cast<int64_t>(bits);
  }
}

}  // namespace grapnel::host
