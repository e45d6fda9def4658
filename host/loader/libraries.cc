#include "host/loader/libraries.h"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cstdlib>
#include <set>

#include "absl/strings/str_split.h"
#include "host/loader/child.h"
#include "host/loader/pass_call.h"
#include "host/values/wire.h"

namespace grapnel::host {
namespace {

namespace dll = boost::dll;
namespace fs = std::filesystem;

constexpr char kEntry[] = "grapnel_plugin_entry";
constexpr ChildLimits kProbeLimits = {.seconds = 10};
// The file that lists the bundled plugins, so that one dropped in beside them is not taken for one.
constexpr char kBundledList[] = "bundled.txt";
// Marks a line of that list whose library holds just the pass that it is named after.
constexpr char kOnDemand[] = " on demand";

// The program is in PREFIX/bin, and the library that TensorFlow loads is in PREFIX/lib.
Path InstallPrefix() {
  std::error_code error;
  Path self = dll::this_line_location(error);
  if (self.extension() != ".so") self = dll::program_location(error);
  return Resolved(self).parent_path().parent_path();
}

absl::Status Open(Library& library) {
  if (library.entry != nullptr) return absl::OkStatus();
  static auto& opened = *new std::deque<dll::shared_library>;
  const std::string file = library.file;
  std::error_code error;
  const dll::shared_library& handle = opened.emplace_back(
      library.file, error, dll::load_mode::rtld_now | dll::load_mode::rtld_local);
  if (error) {
    const char* cause = dlerror();
    std::string_view why = cause != nullptr ? cause : "it is no shared library";
    if (why.starts_with(file + ": ")) why.remove_prefix(file.size() + 2);
    return Error("cannot be loaded: ", why);
  }
  if (!handle.has(kEntry)) return Error("it is no grapnel plugin: it does not export ", kEntry);
  library.entry = handle.get<decltype(grapnel_plugin_entry)>(kEntry)(&HostTable());
  return absl::OkStatus();
}

// Opens it, and fills in what it says of itself.
absl::Status ReadNames(Library& library) {
  RETURN_IF_ERROR(Open(library));
  Registry alone;
  RETURN_IF_ERROR(alone.Add(library.file, false, library.entry));
  const Plugin& plugin = alone.plugins().front();
  library.name = plugin.name;
  library.version = plugin.version;
  for (const auto& entry : alone.passes()) library.passes.insert(entry.first);
  for (const Handler& handler : alone.handlers()) library.other_names.insert(handler.name);
  for (const std::string& signature : plugin.op_signatures)
    library.other_names.insert(signature.substr(0, signature.find('(')));
  return absl::OkStatus();
}

absl::Status ReadNamesInChild(Library& library) {
  enum : uint32_t { kRefusal = 1, kPluginName, kVersion, kPassName, kOtherName };
  ASSIGN_OR_RETURN(const std::string received,
                   At("died while loading", RunInChild(kProbeLimits, [&] {
                        WireWriter out;
                        out.Bytes(kRefusal, ToStd(ReadNames(library).message()));
                        out.Bytes(kPluginName, library.name);
                        out.Bytes(kVersion, library.version);
                        for (const std::string& name : library.passes) out.Bytes(kPassName, name);
                        for (const std::string& name : library.other_names)
                          out.Bytes(kOtherName, name);
                        return out;
                      })));
  for (WireReader in(received); in.Next();) {
    if (in.IsBytes(kRefusal) && !in.bytes().empty()) return Error(in.bytes());
    if (in.IsBytes(kPluginName)) library.name = in.bytes();
    if (in.IsBytes(kVersion)) library.version = in.bytes();
    if (in.IsBytes(kPassName)) library.passes.emplace(in.bytes());
    if (in.IsBytes(kOtherName)) library.other_names.emplace(in.bytes());
  }
  return absl::OkStatus();
}

bool IsWritableByAll(const Path& path) {
  std::error_code error;
  const fs::perms permissions = fs::status(path, error).permissions();
  return !error && (permissions & fs::perms::others_write) != fs::perms::none;
}

}  // namespace

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

SearchPath::SearchPath(const std::vector<std::string>& given) : given(given.begin(), given.end()) {
  // An empty entry does not mean the working directory, as it would in PATH.
  for (const absl::string_view entry :
       absl::StrSplit(ToAbsl(Environment("GRAPNEL_PLUGIN_PATH")), ':', absl::SkipEmpty())) {
    from_environment.emplace_back(ToStd(entry));
  }
  Path data_home = Environment("XDG_DATA_HOME");
  if (!data_home.is_absolute()) data_home = Path(Environment("HOME")) / ".local/share";
  if (data_home.is_absolute()) {
    user_data = data_home / "grapnel";
    from_environment.push_back(user_data / "plugins");
  }
  const Path prefix = InstallPrefix();
  bundled_plugins = prefix / "lib/grapnel/plugins";
  bundled_data = prefix / "share/grapnel";
}

absl::Status SearchPath::Check() const {
  for (const Path& place : given) {
    if (!Exists(place)) return UsageError("--plugins ", place.string(), ": no such folder or file");
  }
  return absl::OkStatus();
}

std::vector<Path> SearchPath::ConfigFolders(std::string_view kind) const {
  std::vector<Path> folders;
  for (const std::vector<Path>* places : {&given, &from_environment}) {
    for (const Path& place : *places) folders.push_back(place / kind);
  }
  if (!user_data.empty()) folders.push_back(user_data / kind);
  folders.push_back(bundled_data / kind);
  return folders;
}

absl::Status LoadedPlugins::Find(const SearchPath& path, LoadSettings settings) {
  ASSIGN_OR_RETURN(const Bytes list, At("grapnel's install is incomplete",
                                        MapFile(path.bundled_plugins / kBundledList, 1 << 20)));
  const std::set<std::string> bundled = absl::StrSplit(ToAbsl(list.view), '\n');
  int rank = 0;
  for (Path& file : LibrariesIn(path.bundled_plugins)) {
    const bool may_wait = bundled.contains(file.filename().string() + kOnDemand);
    if (!may_wait && !bundled.contains(file.filename())) {
      Consider(file, rank, settings.probes);
      continue;
    }
    seen_.insert(file);
    may_wait&& settings.is_lazy ? put_off_.push_back(std::move(file)) : AddBundled(file);
  }
  RETURN_IF_ERROR(path.Check());
  for (const std::vector<Path>* places : {&path.given, &path.from_environment}) {
    for (const Path& place : *places) {
      ++rank;
      for (const Path& file : LibrariesIn(place)) Consider(file, rank, settings.probes);
    }
  }
  return absl::OkStatus();
}

absl::Status LoadedPlugins::Select(std::span<const Requirement> requirements) {
  for (const Requirement& requirement : requirements) {
    const auto is_known = [&] {
      return requirement.plugin == kProgramName ||
             std::ranges::count(libraries_, requirement.plugin, &Library::name) > 0;
    };
    if (!is_known()) CatchUp(requirement.plugin);
    if (!is_known()) CatchUp();
  }
  ASSIGN_OR_RETURN(Selection selection, SelectLibraries(libraries_, requirements));
  const Selection before = std::exchange(selection_, std::move(selection));
  if (before.chosen == selection_.chosen) return absl::OkStatus();
  if (!before.chosen.empty()) {
    registry = Registry();
    for (Library& library : libraries_) {
      if (library.is_bundled) Register(library);
    }
  }
  for (Library* library : selection_.chosen) {
    // It may take a name of ours, which must be said whatever the pipeline is.
    for (const std::string& pass : library->passes) CatchUp(pass);
    Register(*library);
  }
  return absl::OkStatus();
}

void LoadedPlugins::Require(std::string_view pass) {
  if (registry.FindPass(pass) == nullptr) CatchUp(pass);
  if (registry.FindPass(pass) == nullptr) CatchUp();
}

std::vector<Path> LoadedPlugins::LibrariesIn(const Path& place) {
  if (!Exists(place)) return {};
  std::vector<Path> files = IsFolder(place) ? ListFolder(place) : std::vector<Path>{place};
  std::erase_if(files,
                [&](const Path& file) { return file.extension() != ".so" && file != place; });
  if (!files.empty() && IsWritableByAll(place))
    warnings.push_back(place.string() + ": anyone can write to it, and so run code as you");
  return files;
}

void LoadedPlugins::Consider(const Path& file, int rank, bool probes) {
  Library library = {.file = Resolved(file), .rank = rank};
  if (!seen_.insert(library.file).second) return;
  if (Note(library.file, probes ? ReadNamesInChild(library) : ReadNames(library)))
    libraries_.push_back(std::move(library));
}

void LoadedPlugins::AddBundled(const Path& file) {
  Library library = {.file = file, .is_bundled = true};
  if (!Note(file, Open(library)) || !Note(file, registry.Add(file, true, library.entry))) return;
  library.name = registry.plugins().back().name;
  library.version = registry.plugins().back().version;
  libraries_.push_back(std::move(library));
}

void LoadedPlugins::Register(Library& library) {
  if (Note(library.file, Open(library)))
    Note(library.file, registry.Add(library.file, library.is_bundled, library.entry));
}

void LoadedPlugins::CatchUp(std::optional<std::string_view> pass) {
  const std::string ending = pass ? Concat("/", *pass, ".so") : "";
  for (Path& file : std::exchange(put_off_, {}))
    file.native().ends_with(ending) ? AddBundled(file) : put_off_.push_back(std::move(file));
}

bool LoadedPlugins::Note(const Path& file, const absl::Status& status) {
  if (!status.ok()) failures.push_back(Concat(file.string(), ": ", status.message()));
  return status.ok();
}

}  // namespace grapnel::host
