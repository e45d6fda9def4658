#include "host/values/scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace grapnel::host {
namespace {

bool InWord(char letter, bool in_name) {
  return absl::ascii_isalnum(letter) ||
         std::string_view("_./+-").find(letter) != std::string::npos || (in_name && letter == '>');
}

}  // namespace

char Scanner::Peek() {
  while (at_ < text_.size()) {
    if (text_[at_] == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (absl::ascii_isspace(text_[at_])) {
      ++at_;
    } else {
      return text_[at_];
    }
  }
  return '\0';
}

bool Scanner::Accept(std::string_view token) {
  Peek();
  if (!text_.substr(at_).starts_with(token)) return false;
  at_ += token.size();
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Accept(token)) Fail(Concat("expected ", Quoted(token)));
}

std::string_view Scanner::Word(bool in_name) {
  Peek();
  const size_t start = at_;
  while (at_ < text_.size() && InWord(text_[at_], in_name)) ++at_;
  const std::string_view word = text_.substr(start, at_ - start);
  if (word.empty()) Fail("expected a name or a value");
  return word;
}

std::string Scanner::String() {
  Expect("\"");
  size_t end = at_;
  while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
  std::string value;
  if (end >= text_.size() || !absl::CUnescape(ToAbsl(text_.substr(at_, end - at_)), &value)) {
    Fail("a string is not closed, or has a bad escape");
    return {};
  }
  at_ = end + 1;
  return value;
}

std::string Scanner::Name() { return Peek() == '"' ? String() : std::string(Word(true)); }

void Scanner::Fail(std::string_view why) {
  if (ok()) status_ = Error("line ", 1 + std::ranges::count(text_.substr(0, at_), '\n'), ": ", why);
  at_ = text_.size();
}

std::string FormatName(std::string_view name) {
  const bool plain = std::ranges::all_of(name, [](char letter) { return InWord(letter, true); });
  return plain && !name.empty() ? std::string(name) : Quoted(name);
}

}  // namespace grapnel::host
