#include "host/cli/markup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "host/cli/console.h"
#include "host/formats/json_file.h"

namespace grapnel::host {
namespace {

bool IsAscii(char byte) { return (byte & 0x80) == 0; }
bool ContinuesLetter(char byte) { return (byte & 0xC0) == 0x80; }

// A letter of three bytes or more may be of a script that is twice as wide.
size_t ColumnsOfByte(char byte) {
  if (ContinuesLetter(byte)) return 0;
  return (byte & 0xE0) == 0xE0 ? 2 : 1;
}

std::string AsUtf8(std::string_view text) {
  if (std::ranges::all_of(text, IsAscii)) return std::string(text);
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(ToAbsl(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Graphviz reads entities in a label, and replaces \N and its kind.
std::string EscapeDot(std::string_view text) {
  return absl::StrReplaceAll(ToAbsl(text), {{"&", "&amp;"}, {"\\", "\\\\"}, {"\"", "\\\""}});
}

size_t ColumnsOf(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += ColumnsOfByte(byte);
  return columns;
}

std::string Abridged(std::string_view text, size_t most) {
  std::string whole = Printable(AsUtf8(text));
  if (ColumnsOf(whole) <= most) return whole;
  // The end of a name says more than its start.
  constexpr std::string_view kGap = "…";
  const size_t room = most - ColumnsOf(kGap);
  size_t head = 0;
  for (size_t used = 0; (used += ColumnsOfByte(whole[head])) <= room / 4;) ++head;
  size_t tail = whole.size();
  for (size_t used = 0; (used += ColumnsOfByte(whole[tail - 1])) <= room - room / 4;) --tail;
  while (tail < whole.size() && ContinuesLetter(whole[tail])) ++tail;
  return whole.replace(head, tail - head, kGap);
}

}  // namespace grapnel::host
