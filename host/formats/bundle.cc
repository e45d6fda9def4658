#include "host/formats/bundle.h"

#include <google/protobuf/io/coded_stream.h>

#include <bit>
#include <boost/crc.hpp>
#include <utility>

#include "absl/strings/str_format.h"
#include "host/formats/mapping.h"
#include "host/values/wire_writer.h"

namespace grapnel::host {
namespace {

class Checksum {
 public:
  // What is only checked need not stay in memory.
  Checksum& Add(std::string_view bytes) {
    constexpr size_t kStep = 16 << 20;
    for (size_t start = 0; start < bytes.size(); start += kStep) {
      const std::string_view part = bytes.substr(start, kStep);
      crc_.process_bytes(part.data(), part.size());
      if (part.size() == kStep) ReleasePages(part);
    }
    return *this;
  }
  Checksum& Add(uint32_t number) {
    crc_.process_bytes(&number, sizeof(number));
    return *this;
  }
  uint32_t masked() const { return std::rotr(crc_.checksum(), 15) + 0xA282EAD8; }

 private:
  boost::crc_optimal<32, 0x1EDC6F41, ~0U, ~0U, true, true> crc_;
};

// Strings are their lengths as varints, a checksum of the lengths, and then their text. Checksums
// take each length as four bytes.
TensorPtr UnbundleStrings(const Dims& shape, int64_t elements, const BundledTensor& bundled) {
  const std::string_view bytes = bundled.bytes.view;
  if (elements == 0) return Tensor::FromStrings(shape, {});
  if (elements > std::ssize(bytes) || std::ssize(bytes) > kMaxMessageBytes) return nullptr;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  Checksum checksum;
  std::vector<int> lengths(elements);
  for (int& length : lengths) {
    if (!in.ReadVarintSizeAsInt(&length)) return nullptr;
    checksum.Add(length);
  }
  uint32_t of_lengths = 0;
  if (!in.ReadLittleEndian32(&of_lengths) || of_lengths != checksum.masked()) return nullptr;
  std::string_view text = bytes.substr(in.CurrentPosition());
  if (checksum.Add(of_lengths).Add(text).masked() != bundled.checksum) return nullptr;
  std::vector<std::string> strings;
  for (const int length : lengths) {
    if (length > std::ssize(text)) return nullptr;
    strings.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return Tensor::FromStrings(shape, std::move(strings));
}

BundledTensor BundleStrings(const Tensor& tensor) {
  WireWriter out;
  Checksum checksum;
  for (int64_t i = 0; i < tensor.elements; ++i) {
    out.RawVarint(tensor.element(i).size());
    checksum.Add(tensor.element(i).size());
  }
  const uint32_t of_lengths = checksum.masked();
  out.Raw({reinterpret_cast<const char*>(&of_lengths), sizeof(of_lengths)});
  checksum.Add(of_lengths);
  for (int64_t i = 0; i < tensor.elements; ++i) {
    out.Raw(tensor.element(i));
    checksum.Add(tensor.element(i));
  }
  return {Bytes::Of(out.Flatten()), checksum.masked()};
}

}  // namespace

BundledTensor Bundle(const TensorPtr& tensor) {
  if (tensor->dtype == GRAPNEL_DT_STRING) return BundleStrings(*tensor);
  return {{tensor->stored_bytes(), tensor}, Checksum().Add(tensor->stored_bytes()).masked()};
}

TensorPtr Unbundle(DType type, const Dims& shape, const BundledTensor& bundled) {
  const std::optional<int64_t> elements = ElementCount(shape);
  if (!elements) return nullptr;
  if (type == GRAPNEL_DT_STRING) return UnbundleStrings(shape, *elements, bundled);
  const auto& [bytes, owner] = bundled.bytes;
  const size_t width = grapnel_dtype_size(type);
  if (width == 0 || bytes.size() % width != 0 ||
      std::cmp_not_equal(bytes.size() / width, *elements) ||
      Checksum().Add(bytes).masked() != bundled.checksum) {
    return nullptr;
  }
  return Tensor::View(type, shape, *elements, bytes.data(), owner);
}

Path ShardPath(const Path& prefix, int32_t shard, int32_t shard_count) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix.string(), shard, shard_count);
}

}  // namespace grapnel::host
