// Writing protobuf's wire format, without copying what is large.
#ifndef GRAPNEL_HOST_VALUES_WIRE_WRITER_H_
#define GRAPNEL_HOST_VALUES_WIRE_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace grapnel::host {

class WireWriter {
 public:
  void Varint(uint32_t field, uint64_t value);
  void Bytes(uint32_t field, std::string_view bytes);
  void Message(uint32_t field, const WireWriter& message);
  // The tag and length of a field whose payload the caller writes next.
  void Header(uint32_t field, size_t size);
  // The size of such a field, for numbers up to 15.
  static size_t FieldSize(size_t payload);

  void Raw(std::string_view bytes) { own_.append(bytes); }
  void RawVarint(uint64_t value);
  // Like Raw, but `bytes` must outlive this writer and all that it is written into.
  void Borrow(std::string_view bytes);

  size_t size() const { return own_.size() + borrowed_size_; }
  void Clear();
  std::vector<std::string_view> Pieces() const;
  std::string Flatten() const;

 private:
  struct Splice {
    size_t offset;
    std::string_view bytes;
  };

  std::string own_;
  std::vector<Splice> splices_;
  size_t borrowed_size_ = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_WIRE_WRITER_H_
