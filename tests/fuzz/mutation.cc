#include "tests/fuzz/mutation.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace grapnel::host::fuzz {
namespace {

// clang-format off
constexpr std::string_view kEdgeNumbers[] = {
    "0", "0", "0", "1", "1", "1", "2", "2", "3", "4", "7", "64", "-1", "-1", "-2", "-5", "255", "65536",
    "2147483647", "-2147483648", "4294967296", "4611686018427387904", "9223372036854775807",
    "-9223372036854775808"};
constexpr std::string_view kEdgeFloats[] = {
    "0.0", "-0.0", "0.5", "-1.0", "1e-40", "3e9", "1e19", "3e38", "-3e38", "inf", "-inf", "nan"};
constexpr std::string_view kTypeWords[] = {
    "float", "double", "half", "bfloat16", "int8", "int16", "int32", "int64", "int64", "uint8", "uint64",
    "bool", "string", "complex64", "qint8", "quint8", "qint32", "variant", "resource"};
// clang-format on

std::string_view Pick(std::span<const std::string_view> words, Random& random) {
  return words[random.Below(std::ssize(words))];
}

bool IsWordLetter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }
bool IsNumber(std::string_view word) { return absl::ascii_isdigit(word[0]) || word[0] == '-'; }

// Words, and the single characters between them.
std::vector<std::string_view> Tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    const size_t word = std::ranges::find_if_not(text, IsWordLetter) - text.begin();
    tokens.push_back(text.substr(0, std::max<size_t>(word, 1)));
    text.remove_prefix(tokens.back().size());
  }
  return tokens;
}

// Another word that may stand in the place of `tokens[at]`, or nothing.
std::string StandIn(std::span<const std::string_view> tokens, size_t at, Random& random) {
  const std::string_view word = tokens[at];
  if (word == "true" || word == "false") return word == "true" ? "false" : "true";
  if (std::ranges::count(kTypeWords, word) > 0) return std::string(Pick(kTypeWords, random));
  if (word == "<" || word == "[") return Concat(word, Pick(kEdgeNumbers, random), ",");
  if (IsNumber(word)) {
    const bool is_float = word.find('.') != std::string_view::npos;
    return std::string(is_float ? Pick(kEdgeFloats, random) : Pick(kEdgeNumbers, random));
  }
  // An operand becomes any word that starts a line, as the name of a node does.
  if (at + 1 == tokens.size() || (tokens[at + 1] != "," && tokens[at + 1] != ")")) return "";
  std::vector<std::string_view> names;
  for (size_t i = 0; i + 2 < at; ++i) {
    if (tokens[i + 2] == "=") names.push_back(tokens[i]);
  }
  return std::string(names.empty() || !IsWordLetter(word[0]) ? "" : Pick(names, random));
}

}  // namespace

std::string MutateWords(std::string_view text, Random& random) {
  constexpr int kTries = 50;
  const std::vector<std::string_view> tokens = Tokens(text);
  for (int tries = 0; !tokens.empty() && tries < kTries; ++tries) {
    const size_t at = random.Below(std::ssize(tokens));
    const bool drops_item = tokens[at] == "," && random.Below(4) == 0;
    const std::string other = drops_item ? "" : StandIn(tokens, at, random);
    if (other.empty() && !drops_item) continue;
    // Sizes and types often have to agree throughout.
    const bool is_everywhere = !drops_item && random.Below(3) == 0;
    std::string result;
    for (size_t i = 0; i < tokens.size(); ++i) {
      const bool is_hit =
          i == at || (drops_item && i + 1 == at) || (is_everywhere && tokens[i] == tokens[at]);
      result += is_hit ? other : tokens[i];
    }
    return result;
  }
  return std::string(text);
}

}  // namespace grapnel::host::fuzz
