// Parsing tf.Example records.
#include <map>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;
// One record may be repeated any number of times.
constexpr int64_t kMostParsed = 1 << 24;

// The encoded Feature of each key.
using Record = std::map<std::string_view, std::string_view>;

std::string_view BytesOf(protozero::pbf_reader& field) {
  const protozero::data_view bytes = field.get_view();
  return {bytes.data(), bytes.size()};
}

// Example.features, Features.feature, and the key and value of that map are fields 1, 1, 1 and 2.
Record ReadRecord(std::string_view bytes) {
  Record record;
  for (protozero::pbf_reader example(bytes.data(), bytes.size()); example.next(1, kDelimited);) {
    for (protozero::pbf_reader features = example.get_message(); features.next(1, kDelimited);) {
      protozero::pbf_reader entry = features.get_message();
      Expect(entry.next(1, kDelimited));
      const std::string_view key = BytesOf(entry);
      record[key] = entry.next(2, kDelimited) ? BytesOf(entry) : "";
    }
  }
  return record;
}

// The values of one key in all records.
class Column {
 public:
  Column(const std::vector<Record>& records, std::string_view key, DType type) : type_(type) {
    Expect(type == DType::kString || type == DType::kFloat || type == DType::kInt64);
    for (const Record& record : records) {
      const auto found = record.find(key);
      is_present_.push_back(found != record.end() && Read(found->second));
      starts_.push_back(std::ssize(texts_) + std::ssize(reals_) + std::ssize(integers_));
      Expect(starts_.back() <= kMostParsed);
      longest_ = std::max(longest_, size(std::ssize(is_present_) - 1));
    }
  }

  const Dims& starts() const { return starts_; }
  int64_t size(int64_t row) const { return starts_[row + 1] - starts_[row]; }
  int64_t longest() const { return longest_; }
  bool is_present(int64_t row) const { return is_present_[row]; }
  Tensor values() const {
    const Dims dims = {starts_.back()};
    if (type_ == DType::kString) return Need(Tensor::Strings(dims, texts_));
    return Need(type_ == DType::kFloat ? Tensor::Of<float>(dims, reals_)
                                       : Tensor::Of<int64_t>(dims, integers_));
  }

 private:
  // A Feature holds bytes, floats or integers as field 1, 2 or 3. Returns whether it holds any
  // list.
  bool Read(std::string_view bytes) {
    protozero::pbf_reader feature(bytes.data(), bytes.size());
    if (!feature.next()) return false;
    const uint32_t field = type_ == DType::kString ? 1 : type_ == DType::kFloat ? 2 : 3;
    Expect(feature.tag() == field && feature.has_wire_type(kDelimited));
    for (protozero::pbf_reader list = feature.get_message(); list.next(1);) {
      const bool is_packed = list.has_wire_type(kDelimited);
      if (type_ == DType::kString) {
        Expect(is_packed);
        texts_.push_back(BytesOf(list));
      } else if (type_ == DType::kFloat && is_packed) {
        for (const float value : list.get_packed_float()) reals_.push_back(value);
      } else if (type_ == DType::kFloat) {
        Expect(list.has_wire_type(protozero::pbf_wire_type::fixed32));
        reals_.push_back(list.get_float());
      } else if (is_packed) {
        for (const int64_t value : list.get_packed_int64()) integers_.push_back(value);
      } else {
        Expect(list.has_wire_type(protozero::pbf_wire_type::varint));
        integers_.push_back(list.get_int64());
      }
    }
    return true;
  }

  DType type_;
  Dims starts_ = {0};
  std::vector<bool> is_present_;
  int64_t longest_ = 0;
  std::vector<std::string_view> texts_;
  std::vector<float> reals_;
  Dims integers_;
};

// `batch` is empty for a single record.
void GiveSparse(EvalCall call, size_t port, size_t step, const Column& column, const Dims& batch) {
  const Array<int64_t> indices = New<int64_t>({column.starts().back(), std::ssize(batch) + 1});
  int64_t* next = indices.data;
  for (int64_t row = 0, rows = Count(batch); row < rows; ++row) {
    for (int64_t i = 0; i < column.size(row); ++i) {
      if (!batch.empty()) *next++ = row;
      *next++ = i;
    }
  }
  Give(call, port, indices);
  Give(call, port + step, column.values());
  GiveVector(call, port + 2 * step, Joined(batch, {column.longest()}));
}

// If the first size is open, rows are padded with `fallback`. Otherwise it stands for a missing
// row.
Tensor DenseOf(const Column& column, const Dims& batch, Dims dims, Tensor fallback) {
  const int64_t rows = Count(batch);
  if (!dims.empty() && dims[0] < 0) {
    const int64_t unit = Count(std::span(dims).subspan(1));
    Expect(unit > 0);
    for (int64_t row = 0; row < rows; ++row) Expect(column.size(row) % unit == 0);
    dims[0] = column.longest() / unit;
    const Array<int64_t> picks = Positions({rows, column.longest()});
    for (int64_t& pick : picks) {
      const int64_t row = pick / column.longest();
      const int64_t i = pick % column.longest();
      pick = i < column.size(row) ? column.starts()[row] + i : -1;
    }
    return Take(column.values(), picks, Joined(batch, dims), Reshape(fallback, {}));
  }
  Dims present;
  for (int64_t row = 0; row < rows; ++row) {
    if (!column.is_present(row)) continue;
    Expect(column.size(row) == Count(dims));
    present.push_back(row);
  }
  const Dims all = Joined(batch, dims);
  if (std::ssize(present) == rows) return Reshape(column.values(), all);
  Expect(DimsOf(fallback) == dims);
  return Put(Broadcast(fallback, all), present, column.values());
}

void ParseRecords(EvalCall call) {
  const Tensor serialized = call.input(0);
  const Dims batch = DimsOf(serialized);
  const bool has_key_lists = call.op() == "ParseExampleV2";
  Expect((batch.size() == 1 || (batch.empty() && has_key_lists)) && Count(batch) <= kMostParsed);
  Expect(serialized.stored() == serialized.elements() || serialized.elements() <= 1 << 10);
  std::vector<Record> records(serialized.elements());
  for (int64_t i = 0; Record & record : records) record = ReadRecord(serialized.string(i++));

  const size_t sparse = call.attr("sparse_types").types().size();
  const size_t dense = call.attr("Tdense").types().size();
  const size_t ragged = call.attr("ragged_value_types").types().size();
  const std::vector<Shape> shapes = call.attr("dense_shapes").shapes();
  Expect(shapes.size() == dense && call.output_count() == 3 * sparse + dense + 2 * ragged);
  Expect(std::cmp_equal(call.attr(has_key_lists ? "num_sparse" : "Nsparse").integer(), sparse));
  std::vector<std::string_view> keys;
  for (size_t slot = 2; slot < call.input_count() - dense; ++slot) {
    const Tensor list = call.input(slot);
    const size_t wanted = !has_key_lists ? 1 : slot == 2 ? sparse : slot == 3 ? dense : ragged;
    Expect(std::cmp_equal(list.elements(), wanted));
    for (int64_t i = 0; i < list.elements(); ++i) keys.push_back(list.string(i));
  }
  // TensorFlow finds no feature at all if a key is asked for twice.
  Expect(std::set(keys.begin(), keys.end()).size() == sparse + dense + ragged);

  for (size_t i = 0; i < keys.size(); ++i) {
    const size_t port = i + (i < sparse ? sparse : 2 * sparse);
    const Column column(records, keys[i], call.output_type(port));
    if (i < sparse) {
      GiveSparse(call, i, sparse, column, batch);
    } else if (i < sparse + dense) {
      const Shape& shape = shapes[i - sparse];
      Expect(shape.has_rank());
      const Tensor fallback = call.input(call.input_count() - dense + i - sparse);
      Give(call, port, DenseOf(column, batch, shape.sizes(), fallback));
    } else {
      Give(call, port, column.values());
      // A lone record has no rows to split.
      GiveVector(
          call, port + ragged,
          batch.empty() ? std::remove_cvref_t<decltype(column.starts())>() : column.starts());
    }
  }
}

void ParseExample(EvalCall call) {
  try {
    ParseRecords(call);
  } catch (const protozero::exception&) {
    Decline();
  }
}

constexpr EvalRule kExamplesRules[] = {{"ParseExample ParseExampleV2", Checked<ParseExample>}};

}  // namespace

constinit const Evaluators kExamples = {"run_examples", "Parsing tf.Example records.",
                                        kExamplesRules};

}  // namespace grapnel::kernels
