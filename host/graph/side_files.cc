#include "host/graph/side_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace grapnel::host {

absl::Status CheckSideFileName(std::string_view name) {
  constexpr size_t kLongestName = 200;
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  };
  if (!name.empty() && name.size() <= kLongestName && name[0] != '.' &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return Error("the name of the side file ", Quoted(name), " must be up to ", kLongestName,
               " letters, digits and _.-, and not begin with a dot");
}

absl::Status SetSideFile(Model& model, std::string_view name, std::string_view content) {
  constexpr size_t kMostFiles = 1000;
  constexpr size_t kLargestFile = size_t{1} << 30;
  RETURN_IF_ERROR(CheckSideFileName(name));
  if (content.size() > kLargestFile) return Error("the side file ", Quoted(name), " is past 1 GiB");
  GraphData data = model.main().data();
  const AttrValue* old = data.attrs.Find(name);
  if (old != nullptr && old->string() == content) return absl::OkStatus();
  const grapnel_string bytes = ToC(content);
  data.attrs.Set(Symbol(name), AttrValue::FromItems(GRAPNEL_ATTR_STRING, false, &bytes, 1));
  const auto is_file = [](const Attr& attr) { return !attr.name.view().starts_with('/'); };
  if (std::cmp_greater(std::ranges::count_if(data.attrs, is_file), kMostFiles))
    return Error("made more than ", kMostFiles, " side files");
  model.main().SetData(std::move(data));
  return absl::OkStatus();
}

SideFiles SideFilesOf(const Model& model) {
  SideFiles files;
  for (const auto& [name, content] : model.main().data().attrs) {
    // The others are the values that passes gave to variables, and the new names for OUT.
    if (!name.view().starts_with('/')) files.emplace(name.view(), content->string());
  }
  return files;
}

}  // namespace grapnel::host
