// Attribute values, and evaluating an op on tensors.
#ifndef GRAPNEL_ATTR_HPP_
#define GRAPNEL_ATTR_HPP_

#include "grapnel/shape.hpp"
#include "grapnel/tensor.hpp"

namespace grapnel {

/// An immutable attribute value that the host owns, or none. Valid until the callback returns.
/// Reading none, or a value of another kind, gives zero or an empty list.
class Attr {
 public:
  Attr() = default;
  explicit Attr(const grapnel_attr* raw) : raw_(raw) {}

  static Attr Int(int64_t value) { return One(GRAPNEL_ATTR_INT, value); }
  static Attr Bool(bool value) { return One(GRAPNEL_ATTR_BOOL, int64_t{value}); }
  static Attr Float(double value) { return One(GRAPNEL_ATTR_FLOAT, value); }
  static Attr Type(DType value) { return One(GRAPNEL_ATTR_TYPE, static_cast<int64_t>(value)); }
  static Attr String(std::string_view text) {
    return One(GRAPNEL_ATTR_STRING, internal::ToC(text));
  }
  static Attr Function(std::string_view name) {
    return One(GRAPNEL_ATTR_FUNCTION, internal::ToC(name));
  }
  static Attr Of(Tensor value) { return One(GRAPNEL_ATTR_TENSOR, value.raw()); }
  static Attr Of(const Shape& value) { return OfShapes({&value, 1}, false); }

  static Attr Ints(List<int64_t> values) { return Many<int64_t>(GRAPNEL_ATTR_INT, values); }
  static Attr Floats(List<double> values) { return Many<double>(GRAPNEL_ATTR_FLOAT, values); }
  static Attr Types(List<DType> values) {
    return Many<int64_t>(GRAPNEL_ATTR_TYPE, values,
                         [](DType type) { return static_cast<int64_t>(type); });
  }
  static Attr Strings(List<std::string_view> values) {
    return Many<grapnel_string>(GRAPNEL_ATTR_STRING, values, internal::ToC);
  }
  static Attr Functions(List<std::string_view> names) {
    return Many<grapnel_string>(GRAPNEL_ATTR_FUNCTION, names, internal::ToC);
  }
  static Attr Shapes(List<Shape> values) { return OfShapes(values, true); }

  explicit operator bool() const { return raw_ != nullptr; }
  const grapnel_attr* raw() const { return raw_; }
  /// One of GRAPNEL_ATTR_*.
  int32_t kind() const { return raw_ != nullptr ? raw_->kind : GRAPNEL_ATTR_OTHER; }
  bool is_list() const { return raw_ != nullptr && raw_->is_list != 0; }
  /// Equal bytes mean equal values. Empty for a single tensor.
  std::string_view encoded() const { return raw_ != nullptr ? internal::FromC(raw_->encoded) : ""; }

  int64_t integer() const { return First<int64_t>(GRAPNEL_ATTR_INT); }
  bool boolean() const { return First<int64_t>(GRAPNEL_ATTR_BOOL) != 0; }
  float real() const { return static_cast<float>(First<double>(GRAPNEL_ATTR_FLOAT)); }
  DType type() const { return static_cast<DType>(First<int64_t>(GRAPNEL_ATTR_TYPE)); }
  std::string_view string() const {
    return internal::FromC(First<grapnel_string>(GRAPNEL_ATTR_STRING));
  }
  std::string_view function() const {
    return internal::FromC(First<grapnel_string>(GRAPNEL_ATTR_FUNCTION));
  }
  Tensor tensor() const { return Tensor(First<const grapnel_tensor*>(GRAPNEL_ATTR_TENSOR)); }
  /// Of unknown rank if this is no shape.
  Shape shape() const {
    const auto all = Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
    return all.empty() ? Shape::Unknown() : ToShape(all[0]);
  }

  /// These read a single value as a list of one.
  std::span<const int64_t> ints() const { return Items<int64_t>(GRAPNEL_ATTR_INT); }
  std::span<const double> reals() const { return Items<double>(GRAPNEL_ATTR_FLOAT); }
  std::vector<DType> types() const {
    return Map<DType>(Items<int64_t>(GRAPNEL_ATTR_TYPE),
                      [](int64_t type) { return static_cast<DType>(type); });
  }
  std::vector<std::string_view> strings() const {
    return Map<std::string_view>(Items<grapnel_string>(GRAPNEL_ATTR_STRING), internal::FromC);
  }
  std::vector<std::string_view> functions() const {
    return Map<std::string_view>(Items<grapnel_string>(GRAPNEL_ATTR_FUNCTION), internal::FromC);
  }
  std::vector<Shape> shapes() const {
    return Map<Shape>(Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE), ToShape);
  }

  /// Whether both are none, the same value, or encoded alike. Tensors are not compared by content.
  friend bool operator==(Attr a, Attr b) {
    return a.raw_ == b.raw_ || (!a.encoded().empty() && a.encoded() == b.encoded());
  }

 private:
  static Attr New(int32_t kind, bool is_list, const void* items, size_t count) {
    return Attr(internal::host->value->new_attr(internal::session, kind, is_list, items, count));
  }
  template <typename Raw>
  static Attr One(int32_t kind, Raw item) {
    return New(kind, false, static_cast<const void*>(&item), 1);
  }
  template <typename Raw>
  static Attr Many(int32_t kind, std::span<const Raw> items) {
    return New(kind, true, items.data(), items.size());
  }
  template <typename Raw, typename Range, typename Convert>
  static Attr Many(int32_t kind, const Range& items, Convert convert) {
    return Many<Raw>(kind, Map<Raw>(items, convert));
  }
  static Attr OfShapes(std::span<const Shape> shapes, bool is_list) {
    const auto sizes = Map<std::vector<int64_t>>(shapes, [](const Shape& s) { return s.sizes(); });
    std::vector<grapnel_shape> raw(shapes.size());
    for (size_t i = 0; i < raw.size(); ++i) raw[i] = {sizes[i].data(), shapes[i].rank()};
    return New(GRAPNEL_ATTR_SHAPE, is_list, raw.data(), raw.size());
  }
  static Shape ToShape(grapnel_shape raw) {
    if (raw.rank < 0) return Shape::Unknown();
    return Shape::FromSizes({raw.dims, static_cast<size_t>(raw.rank)});
  }

  template <typename Item, typename Range, typename Convert>
  static std::vector<Item> Map(const Range& items, Convert convert) {
    std::vector<Item> mapped;
    mapped.reserve(items.size());
    for (const auto& item : items) mapped.push_back(convert(item));
    return mapped;
  }
  template <typename Raw>
  std::span<const Raw> Items(int32_t wanted) const {
    if (kind() != wanted) return {};
    return {static_cast<const Raw*>(raw_->items), raw_->count};
  }
  template <typename Raw>
  Raw First(int32_t wanted) const {
    const auto all = Items<Raw>(wanted);
    return all.empty() ? Raw{} : all[0];
  }

  const grapnel_attr* raw_ = nullptr;
};

struct NamedAttr {
  NamedAttr(std::string_view name, Attr value) : name(name), value(value) {}
  explicit NamedAttr(grapnel_named_attr raw) : name(internal::FromC(raw.name)), value(raw.value) {}
  grapnel_named_attr raw() const { return {internal::ToC(name), value.raw()}; }

  std::string_view name;
  Attr value;
};

inline constexpr int64_t kMaxTensorBytes = INT32_MAX;

/// Output 0 of `op` on `inputs`, from whichever plugin evaluates it. None if all decline, or if an
/// input is none, so calls can be nested and tested once.
inline Tensor Evaluate(std::string_view op, List<Tensor> inputs, List<NamedAttr> attrs = {}) {
  for (const Tensor input : inputs) {
    if (!input) return {};
  }
  const auto raw_inputs = internal::RawList(inputs);
  const auto raw_attrs = internal::RawList(attrs);
  const auto outputs = internal::Fetch<Tensor, const grapnel_tensor*>(
      internal::host->value->evaluate, internal::ToC(op), raw_inputs.data(), raw_inputs.size(),
      raw_attrs.data(), raw_attrs.size(), kMaxTensorBytes);
  return outputs.empty() ? Tensor() : outputs[0];
}

}  // namespace grapnel

#endif  // GRAPNEL_ATTR_HPP_
