// Text from a file or a plugin, made fit to be shown. Each format has one function that escapes it.
#ifndef GRAPNEL_HOST_CLI_MARKUP_H_
#define GRAPNEL_HOST_CLI_MARKUP_H_

#include <string>
#include <string_view>

namespace grapnel::host {

inline constexpr size_t kTooltipColumns = 300;

// For the content or a quoted attribute of an element, in HTML and SVG alike.
std::string EscapeHtml(std::string_view text);
// For the inside of a quoted label of Graphviz.
std::string EscapeDot(std::string_view text);

// Valid UTF-8 without control characters, and at most `most` columns wide. The middle gives way.
std::string Abridged(std::string_view text, size_t most);
// The most that valid UTF-8 takes in a font of fixed width.
size_t ColumnsOf(std::string_view text);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_MARKUP_H_
