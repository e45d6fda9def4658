#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/replacing.h"

namespace grapnel::host {
namespace {

// The template is a working project under this name.
constexpr char kTemplateName[] = "my_plugin";

using Replacements = std::vector<std::pair<std::string, std::string>>;

absl::Status Instantiate(const Path& from, const Path& to, const Replacements& replacements) {
  for (const Path& entry : ListFolder(from)) {
    const Path target = to / absl::StrReplaceAll(entry.filename().string(), replacements);
    if (IsFolder(entry)) {
      std::error_code error;
      if (!std::filesystem::create_directory(target, error)) return Error(error.message());
      RETURN_IF_ERROR(Instantiate(entry, target, replacements));
      continue;
    }
    ASSIGN_OR_RETURN(const Bytes content, MapFile(entry, kMaxMessageBytes));
    RETURN_IF_ERROR(ReplaceFile(target, absl::StrReplaceAll(ToAbsl(content.view), replacements)));
    if (target.extension() != ".sh") continue;
    std::error_code ignored;
    std::filesystem::permissions(target, std::filesystem::perms::owner_exec,
                                 std::filesystem::perm_options::add, ignored);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PluginNew(const Arguments& arguments) {
  const Path folder = arguments.input;
  const std::string name = (folder.has_filename() ? folder : folder.parent_path()).filename();
  const auto allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '-';
  };
  if (name.empty() || !absl::ascii_isalpha(name[0]) || !std::ranges::all_of(name, allowed)) {
    return UsageError(Quoted(name), ": a plugin's name is a letter, then letters, digits, _ and -");
  }
  if (Exists(folder) && !(IsFolder(folder) && ListFolder(folder).empty()))
    return Error(folder.string(), ": exists already");
  const Path data = SearchPath({}).bundled_data;
  const Path source = data / "plugin_template";
  if (!IsFolder(source)) return Error(source.string(), ": grapnel's install is incomplete");
  RETURN_IF_ERROR(ReplaceFolder(folder, [&](const Path& draft) {
    return Instantiate(source, draft, {{kTemplateName, name}});
  }));
  PrintLine("Wrote ", folder.string(), ". To build and test it there:");
  PrintLine("  cmake -B build -Dgrapnel_ROOT=", Quoted(data.parent_path().parent_path().string()));
  PrintLine("  cmake --build build && ctest --test-dir build");
  return absl::OkStatus();
}

}  // namespace grapnel::host
