// Attribute values. Each keeps the bytes that it was read from, so nothing in it is ever lost.
#ifndef GRAPNEL_HOST_VALUES_ATTR_VALUE_H_
#define GRAPNEL_HOST_VALUES_ATTR_VALUE_H_

#include "host/values/symbol.h"
#include "host/values/tensor.h"
#include "host/values/wire_writer.h"

namespace grapnel::host {

class AttrValue;
using AttrPtr = std::shared_ptr<const AttrValue>;

// Immutable. Reading a value of another kind gives zero or an empty list.
class AttrValue : public grapnel_attr, public std::enable_shared_from_this<AttrValue> {
 public:
  // Null if malformed. `proto` lives as long as `owner` does, or as the model's file does.
  static AttrPtr Decode(std::string_view proto, std::shared_ptr<const void> owner = nullptr);
  // From items as the ABI lays them out.
  static AttrPtr FromItems(int32_t kind, bool is_list, const void* items, size_t count);
  static AttrPtr Number(int32_t kind, int64_t value) { return FromItems(kind, false, &value, 1); }
  static AttrPtr Int(int64_t value) { return Number(GRAPNEL_ATTR_INT, value); }
  static AttrPtr Type(DType type);
  static AttrPtr Of(TensorPtr tensor);

  AttrValue();
  AttrValue(const AttrValue&) = delete;
  AttrValue& operator=(const AttrValue&) = delete;
  ~AttrValue();

  template <typename Item>
  std::span<const Item> Items(int32_t wanted) const {
    return {static_cast<const Item*>(items), kind == wanted ? count : 0};
  }
  // Of an int, bool or type.
  int64_t number() const { return number_; }
  std::string_view string() const;
  const TensorPtr& tensor() const { return tensor_; }
  // The functions that it names, at any depth.
  std::span<const Symbol> callees() const;

  // Writes it as the value of a map entry. `out` borrows from this object.
  void WriteEntry(uint32_t field, std::string_view name, WireWriter& out) const;

 private:
  struct Lists;

  bool DecodeFields(std::string_view proto, bool in_list, int depth);
  bool DecodeFunction(std::string_view proto, int depth);
  void PointAtItems();

  // Empty for a tensor that a pass made, which is encoded only when it is written.
  std::string_view proto_;
  std::shared_ptr<const void> owner_;
  int64_t number_ = 0;
  TensorPtr tensor_;
  const grapnel_tensor* tensor_view_ = nullptr;
  std::unique_ptr<Lists> lists_;
};

struct Attr {
  Symbol name;
  AttrPtr value;
};

// A node's or a function's attributes, sorted by name.
class Attrs {
 public:
  const AttrValue* Find(std::string_view name) const;
  const AttrValue* Find(Symbol name) const;
  // Null removes it.
  void Set(Symbol name, AttrPtr value);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  size_t size() const { return entries_.size(); }

 private:
  absl::InlinedVector<Attr, 1> entries_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_ATTR_VALUE_H_
