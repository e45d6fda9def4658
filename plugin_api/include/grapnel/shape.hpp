// Shapes that may be partly known, and the facts that shape inference holds for a tensor.
#ifndef GRAPNEL_SHAPE_HPP_
#define GRAPNEL_SHAPE_HPP_

#include <cstdint>
#include <optional>

#include "grapnel/session.hpp"

namespace grapnel {

/// A size or an integer element: a number, a symbol, or unknown. Arithmetic gives an unknown
/// wherever it cannot tell, overflow included.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(int64_t number)
      : raw_(number > GRAPNEL_DIM_LAST_SYMBOL ? number : GRAPNEL_DIM_UNKNOWN) {}
  static constexpr Dim FromRaw(grapnel_dim raw) {
    Dim dim;
    dim.raw_ = raw;
    return dim;
  }

  constexpr grapnel_dim raw() const { return raw_; }
  constexpr bool known() const { return raw_ > GRAPNEL_DIM_LAST_SYMBOL; }
  constexpr bool is_symbol() const { return !known() && raw_ != GRAPNEL_DIM_UNKNOWN; }
  /// The number, if `known`.
  constexpr int64_t value() const { return raw_; }
  constexpr int64_t value_or(int64_t fallback) const { return known() ? raw_ : fallback; }

  /// Whether the two are PROVED equal. So `a != b` does not prove that they differ.
  friend constexpr bool operator==(Dim a, Dim b) {
    return a.raw_ == b.raw_ && a.raw_ != GRAPNEL_DIM_UNKNOWN;
  }
  friend constexpr Dim operator+(Dim a, Dim b) {
    if (a == 0 || b == 0) return a == 0 ? b : a;
    int64_t sum = 0;
    return a.known() && b.known() && !__builtin_add_overflow(a.raw_, b.raw_, &sum) ? sum : Dim();
  }
  friend constexpr Dim operator-(Dim a, Dim b) {
    if (a == b) return 0;
    return b.known() ? a + Dim(-b.raw_) : Dim();
  }
  friend constexpr Dim operator*(Dim a, Dim b) {
    if (a == 0 || b == 0) return 0;
    if (a == 1 || b == 1) return a == 1 ? b : a;
    int64_t product = 0;
    const bool fits = a.known() && b.known() && !__builtin_mul_overflow(a.raw_, b.raw_, &product);
    return fits ? product : Dim();
  }
  /// Rounds toward zero.
  friend constexpr Dim operator/(Dim a, Dim b) {
    if (b == 1) return a;
    return a.known() && b.known() && b.raw_ != 0 ? a.raw_ / b.raw_ : Dim();
  }

 private:
  grapnel_dim raw_ = GRAPNEL_DIM_UNKNOWN;
};

/// A list of sizes, or a shape of unknown rank. `Shape{}` is that of a scalar.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : dims_(dims) {}
  explicit Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}

  static Shape Unknown() {
    Shape shape;
    shape.has_rank_ = false;
    return shape;
  }
  /// That many unknown sizes. A negative rank is unknown.
  static Shape OfRank(int rank) {
    return rank < 0 ? Unknown() : Shape(std::vector<Dim>(static_cast<size_t>(rank)));
  }
  /// A negative size is unknown.
  static Shape FromSizes(std::span<const int64_t> sizes) {
    Shape shape;
    shape.dims_.reserve(sizes.size());
    for (const int64_t size : sizes) shape.dims_.push_back(size < 0 ? Dim() : Dim(size));
    return shape;
  }

  bool has_rank() const { return has_rank_; }
  /// -1 if unknown.
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  const std::vector<Dim>& dims() const { return dims_; }
  std::vector<Dim>& dims() { return dims_; }
  /// A negative axis counts from the end. An axis that the shape lacks is unknown.
  Dim operator[](int64_t axis) const {
    const auto index = static_cast<size_t>(axis < 0 ? axis + rank() : axis);
    return index < dims_.size() ? dims_[index] : Dim();
  }

  /// Whether the rank and every size are numbers.
  bool known() const {
    for (const Dim dim : dims_) {
      if (!dim.known()) return false;
    }
    return has_rank_;
  }
  Dim elements() const {
    Dim product = has_rank_ ? Dim(1) : Dim();
    for (const Dim dim : dims_) product = product * dim;
    return product;
  }
  /// With -1 for each size that is not a number.
  std::vector<int64_t> sizes() const {
    std::vector<int64_t> all(dims_.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = dims_[i].value_or(-1);
    return all;
  }

  /// Whether the two are PROVED equal.
  friend bool operator==(const Shape& a, const Shape& b) {
    return a.has_rank_ && b.has_rank_ && a.dims_ == b.dims_;
  }

 private:
  std::vector<Dim> dims_;
  bool has_rank_ = true;
};

/// What is known of a tensor. Immutable and owned by the host; valid until the callback returns.
class Facts {
 public:
  explicit Facts(const grapnel_facts* raw) : raw_(raw) {}
  Facts(const Shape& shape) : raw_(Make(shape, nullptr)) {}
  /// For an int32, int64 or bool tensor. The values are dropped if they are too many to follow.
  Facts(const Shape& shape, List<Dim> values) : raw_(Make(shape, &values)) {}

  const grapnel_facts* raw() const { return raw_; }
  /// -1 if unknown.
  int rank() const { return raw_->rank; }
  Shape shape() const { return rank() < 0 ? Shape::Unknown() : Shape(ToDims(raw_->dims, rank())); }

  /// All elements, row-major, if they are followed. Some may be symbols.
  std::optional<std::vector<Dim>> values() const {
    if (raw_->value_count < 0) return std::nullopt;
    return ToDims(raw_->values, raw_->value_count);
  }
  /// The same, if all are numbers.
  std::optional<std::vector<int64_t>> ints() const {
    if (raw_->value_count < 0) return std::nullopt;
    std::vector<int64_t> all(raw_->values, raw_->values + raw_->value_count);
    for (const int64_t value : all) {
      if (!Dim::FromRaw(value).known()) return std::nullopt;
    }
    return all;
  }
  /// The value of a tensor of one element.
  Dim scalar() const { return raw_->value_count == 1 ? Dim::FromRaw(raw_->values[0]) : Dim(); }

  /// For a container: what each element is like, how many there are, and whether none is set yet.
  /// What is joined with an unwritten container gives the result its elements.
  Facts element() const {
    return raw_->element != nullptr ? Facts(raw_->element) : Facts(Shape::Unknown());
  }
  Dim length() const { return Dim::FromRaw(raw_->length); }
  bool is_unwritten() const { return raw_->is_unwritten != 0; }
  /// These facts, for a container of `length` such elements.
  Facts Holding(Facts element, Dim length = {}, bool is_unwritten = false) const {
    grapnel_facts copy = {};
    copy.size = sizeof(copy);
    internal::CopySized(*raw_, copy);
    copy.element = element.raw_;
    copy.length = length.raw();
    copy.is_unwritten = is_unwritten;
    return Facts(api().intern(internal::session, &copy));
  }

  /// What holds for a tensor that is either of the two.
  Facts Join(Facts other) const { return Facts(api().join(internal::session, raw_, other.raw_)); }

  /// Whether the two say the same, which does not make the tensors equal.
  friend bool operator==(Facts a, Facts b) = default;

 private:
  static const grapnel_facts_api& api() { return *internal::host->facts; }

  static std::vector<Dim> ToDims(const grapnel_dim* raw, int count) {
    std::vector<Dim> dims(static_cast<size_t>(count));
    for (size_t i = 0; i < dims.size(); ++i) dims[i] = Dim::FromRaw(raw[i]);
    return dims;
  }
  static const grapnel_facts* Make(const Shape& shape, const List<Dim>* values) {
    const auto dims = internal::RawList<Dim>(shape.dims());
    const auto items = internal::RawList<Dim>(values != nullptr ? *values : List<Dim>());
    grapnel_facts facts = {};
    facts.size = sizeof(facts);
    facts.rank = shape.rank();
    facts.dims = dims.data();
    facts.values = items.data();
    facts.value_count = values != nullptr ? static_cast<int32_t>(items.size()) : -1;
    facts.length = GRAPNEL_DIM_UNKNOWN;
    return api().intern(internal::session, &facts);
  }

  const grapnel_facts* raw_;
};

}  // namespace grapnel

#endif  // GRAPNEL_SHAPE_HPP_
