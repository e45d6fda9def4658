// Ops on strings, and hashed features.
#include <farmhash.h>

#include <charconv>
#include <string>

#include "families.h"

namespace grapnel::kernels {
namespace {

// Strings are made outside the host's tensors, so they have limits of their own.
constexpr int64_t kMostTexts = 1 << 22;
constexpr size_t kMostTextBytes = 1 << 28;
constexpr int64_t kWidestNumber = 256;
constexpr std::string_view kSpaces = " \t\n\v\f\r";

class Texts {
 public:
  void Add(std::string_view text) {
    Expect(std::ssize(ends_) < kMostTexts);
    ends_.push_back(bytes_.size());
    Append(text);
  }
  // To the last string.
  void Append(std::string_view text) {
    Expect(bytes_.size() + text.size() <= kMostTextBytes);
    ends_.back() = bytes_.append(text).size();
  }
  int64_t size() const { return std::ssize(ends_); }
  Tensor Finish(List<int64_t> dims) const {
    std::vector<std::string_view> texts;
    for (size_t begin = 0; const size_t end : ends_) {
      texts.push_back(std::string_view(bytes_).substr(begin, end - begin));
      begin = end;
    }
    return Need(Tensor::Strings(dims, texts));
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

int64_t TextCount(Tensor x) {
  Expect(Count(x.dims()) <= kMostTexts);
  return x.elements();
}

template <typename T, typename Function>
Array<T> MapTexts(Tensor x, Function function) {
  TextCount(x);
  const Array<T> out = New<T>(x.dims());
  for (int64_t i = 0; i < out.size; ++i) out[i] = function(x.string(i));
  return out;
}

uint64_t Fingerprint(std::string_view text) {
  return util::Fingerprint64(text.data(), text.size());
}

// MurmurHash64A, with TensorFlow's seed.
uint64_t Murmur(std::string_view text) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  const auto folded = [](uint64_t bits) { return bits ^ (bits >> 47); };
  uint64_t hash = kSeed ^ (text.size() * kFactor);
  for (size_t at = 0; at < text.size(); at += sizeof(uint64_t)) {
    const std::string_view bytes = text.substr(at, sizeof(uint64_t));
    uint64_t word = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      word |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
    }
    if (bytes.size() == sizeof(uint64_t)) word = folded(word * kFactor) * kFactor;
    hash = (hash ^ word) * kFactor;
  }
  return folded(folded(hash) * kFactor);
}

void CompareTexts(EvalCall call) {
  const Dims dims = Need(BroadcastDims(call.input(0).dims(), call.input(1).dims()));
  const Tensor x = Broadcast(call.input(0), dims);
  const Tensor y = Broadcast(call.input(1), dims);
  const bool wants_equal = call.op() == "Equal";
  int64_t i = 0;
  Give(call, 0,
       MapTexts<bool>(x, [&](auto text) { return (text == y.string(i++)) == wants_equal; }));
}

bool EqualTexts(EvalCall call) {
  return call.input_type(0) == DType::kString && Checked<CompareTexts>(call);
}

template <uint64_t kHash(std::string_view)>
void StringToHashBucket(EvalCall call) {
  const int64_t buckets = call.attr("num_buckets").integer();
  Expect(buckets > 0);
  Give(call, 0, MapTexts<int64_t>(call.input(0), [&](auto text) { return kHash(text) % buckets; }));
}

void StringLength(EvalCall call) {
  Expect(call.attr("unit").string() == "BYTE");
  Give(call, 0, MapTexts<int64_t>(call.input(0), [](auto text) { return text.size(); }));
}

std::string_view Stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

template <typename T>
Array<T> Parsed(Tensor texts) {
  return MapTexts<T>(texts, [](std::string_view text) {
    text = Stripped(text);
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    Expect(error == std::errc() && end == text.data() + text.size());
    return value;
  });
}

void StringToNumber(EvalCall call) {
  const DType type = call.output_type();
  if (type == DType::kInt32) return Give(call, 0, Parsed<int32_t>(call.input(0)));
  if (type == DType::kInt64) return Give(call, 0, Parsed<int64_t>(call.input(0)));
  if (type == DType::kFloat) return Give(call, 0, Parsed<float>(call.input(0)));
  Expect(type == DType::kDouble);
  Give(call, 0, Parsed<double>(call.input(0)));
}

// With the flags of printf, which the attributes are.
void AsString(EvalCall call) {
  const Tensor x = call.input(0);
  const int64_t width = call.attr("width").integer();
  const int64_t precision = call.attr("precision").integer();
  const std::string fill(call.attr("fill").string());
  const bool is_scientific = call.attr("scientific").boolean();
  const bool is_shortest = call.attr("shortest").boolean();
  Expect(std::max(width, precision) <= kWidestNumber && TextCount(x) >= 0);
  Expect(fill.size() <= 1 && fill.find_first_not_of(" +-0#") == fill.npos);
  Expect(IsFloat(x.type()) ? !(is_scientific && is_shortest)
                           : precision < 0 && !is_scientific && !is_shortest);
  const char* const real = is_shortest ? "g" : is_scientific ? "e" : "f";
  const std::string format = "%" + fill + "*.*" + (IsFloat(x.type()) ? real : "ld");
  Texts texts;
  WithWidest(x.type(), [&]<typename T>(T) {
    for (const T value : Load<T>(x)) {
      char digits[4 * kWidestNumber];
      std::snprintf(digits, sizeof digits, format.c_str(),
                    static_cast<int>(std::max<int64_t>(width, 0)),
                    static_cast<int>(std::max<int64_t>(precision, -1)), value);
      texts.Add(x.type() != DType::kBool ? digits : value != 0 ? "true" : "false");
    }
  });
  Give(call, 0, texts.Finish(x.dims()));
}

void StringJoin(EvalCall call) {
  Expect(call.input_count() > 0);
  Dims dims;
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    if (dims.empty()) dims = DimsOf(call.input(slot));
    Expect(call.input(slot).rank() == 0 || DimsOf(call.input(slot)) == dims);
  }
  const std::string_view separator = call.attr("separator").string();
  Work({Count(dims), static_cast<int64_t>(call.input_count()), kElementSteps * 8});
  Texts texts;
  for (int64_t i = 0, count = Count(dims); i < count; ++i) {
    texts.Add(call.input(0).string(i));
    for (size_t slot = 1; slot < call.input_count(); ++slot) {
      texts.Append(separator);
      texts.Append(call.input(slot).string(i));
    }
  }
  Give(call, 0, texts.Finish(dims));
}

void EditTexts(EvalCall call) {
  const Tensor x = call.input(0);
  const bool strips = call.op() == "StringStrip";
  Expect(call.attr("encoding").string().empty());
  Texts texts;
  for (int64_t i = 0, count = TextCount(x); i < count; ++i) {
    std::string text(strips ? Stripped(x.string(i)) : x.string(i));
    for (char& letter : text) {
      if (!strips && letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    texts.Add(text);
  }
  Give(call, 0, texts.Finish(x.dims()));
}

// As Python's `str.split`.
void StringSplit(EvalCall call) {
  const Tensor x = call.input(0);
  Expect(x.rank() == 1 && call.input(1).rank() == 0);
  const std::string_view separator = call.input(1).string(0);
  const int64_t most = call.attr("maxsplit").integer();
  Expect(most < 0 || (most > 0 && !separator.empty()));
  Texts words;
  Dims indices;
  int64_t longest = 0;
  for (int64_t row = 0, rows = TextCount(x); row < rows; ++row) {
    std::string_view rest = x.string(row);
    for (int64_t column = 0;; ++column) {
      if (separator.empty()) {
        rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
        if (rest.empty()) break;
      }
      const size_t found = separator.empty() ? rest.find_first_of(kSpaces) : rest.find(separator);
      const size_t end = column == most ? rest.npos : found;
      words.Add(rest.substr(0, end));
      indices.insert(indices.end(), {row, column});
      longest = std::max(longest, column + 1);
      if (end == rest.npos) break;
      rest.remove_prefix(end + separator.size());
    }
  }
  Give(call, 0, Tensor::Of<int64_t>({words.size(), 2}, indices));
  Give(call, 1, words.Finish({words.size()}));
  GiveVector(call, 2, {x.elements(), longest});
}

// TensorFlow's FingerprintCat64.
uint64_t JoinFingerprints(uint64_t first, uint64_t second) {
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  const auto mix = [](uint64_t bits) { return bits ^ (bits >> 47); };
  return mix(mix((first ^ kFactor ^ mix(second * kFactor) * kFactor) * kFactor) * kFactor);
}

// Strings or integers, and where the values of each row begin.
struct Feature {
  Tensor values;
  Array<int64_t> starts;
};

std::vector<Feature> CrossedFeatures(EvalCall call) {
  const size_t sparse = call.attr("sparse_types").types().size();
  Expect(std::cmp_equal(call.attr("N").integer(), sparse) && call.input_count() > 0);
  std::vector<Feature> features;
  for (size_t i = 0; i < sparse; ++i) {
    const Tensor values = call.input(sparse + i);
    const Indices indices = LoadShaped<int64_t>(call.input(i), {values.elements(), 2});
    const int64_t rows = Count({LoadShaped<int64_t>(call.input(2 * sparse + i), {2})[0]});
    const Array<int64_t> starts = Cleared<int64_t>({rows + 1});
    for (int64_t row = 0, entry = 0; row < rows; starts[++row] = entry) {
      while (entry < values.elements() && indices[2 * entry] == row) ++entry;
    }
    features.push_back({values, starts});
  }
  for (size_t slot = 3 * sparse; slot < call.input_count(); ++slot) {
    const Tensor values = call.input(slot);
    Expect(values.rank() == 2 && Count(values.dims()) >= 0);
    const Array<int64_t> starts = Positions({values.dims()[0] + 1});
    for (int64_t& start : starts) start *= values.dims()[1];
    features.push_back({values, starts});
  }
  for (const Feature& feature : features) {
    Expect(feature.starts.size == features[0].starts.size);
    Expect(feature.values.type() == DType::kString || feature.values.type() == DType::kInt64);
  }
  return features;
}

// Each row gets every choice of one value from each feature, with the last changing fastest.
void SparseCross(EvalCall call) {
  const std::vector<Feature> features = CrossedFeatures(call);
  const bool is_hashed = call.attr("hashed_output").boolean();
  Expect(call.output_type(1) == (is_hashed ? DType::kInt64 : DType::kString));
  const int64_t given = call.attr("num_buckets").integer();
  const uint64_t buckets = given > 0 ? given : INT64_MAX;
  const uint64_t key = call.attr("hash_key").integer();
  const int64_t rows = features[0].starts.size - 1;
  Dims indices, hashes;
  Texts texts;
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    Dims sizes;
    for (const Feature& each : features) sizes.push_back(each.starts[row + 1] - each.starts[row]);
    const int64_t count = Count(sizes);
    Expect(std::ssize(hashes) + count <= kMostTexts);
    longest = std::max(longest, count);
    for (int64_t choice = 0; choice < count; ++choice) {
      uint64_t hash = key;
      if (!is_hashed) texts.Add("");
      for (int64_t i = 0, step = count; const auto& [values, starts] : features) {
        step /= sizes[i];
        const int64_t at = starts[row] + choice / step % sizes[i];
        const bool is_text = values.type() == DType::kString;
        if (is_hashed) {
          hash = JoinFingerprints(
              hash, is_text ? Fingerprint(values.string(at)) : values.at<uint64_t>(at));
        } else {
          if (i > 0) texts.Append("_X_");
          texts.Append(is_text ? values.string(at) : std::to_string(values.at<int64_t>(at)));
        }
        ++i;
      }
      indices.insert(indices.end(), {row, choice});
      hashes.push_back(static_cast<int64_t>(hash % buckets));
    }
  }
  const int64_t total = std::ssize(hashes);
  Give(call, 0, Tensor::Of<int64_t>({total, 2}, indices));
  Give(call, 1, is_hashed ? Tensor::Of<int64_t>({total}, hashes) : texts.Finish({total}));
  GiveVector(call, 2, {rows, longest});
}

constexpr EvalRule kTextRules[] = {
    {"AsString", Checked<AsString>},
    {"Equal NotEqual", EqualTexts},
    {"SparseCross", Checked<SparseCross>},
    {"StringJoin", Checked<StringJoin>},
    {"StringLength", Checked<StringLength>},
    {"StringLower StringStrip", Checked<EditTexts>},
    {"StringSplitV2", Checked<StringSplit>},
    {"StringToHashBucket", Checked<StringToHashBucket<Murmur>>},
    {"StringToHashBucketFast", Checked<StringToHashBucket<Fingerprint>>},
    {"StringToNumber", Checked<StringToNumber>},
};

}  // namespace

constinit const Evaluators kText = {"run_text", "Strings and hashed features.", kTextRules};

}  // namespace grapnel::kernels
