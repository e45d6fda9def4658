#include "host/loader/libraries.h"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cstdlib>
#include <set>

#include "absl/strings/str_split.h"
#include "host/loader/child.h"
#include "host/loader/pass_call.h"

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

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The program is in PREFIX/bin, and the library that TensorFlow loads is in PREFIX/lib.
Path InstallPrefix() {
  std::error_code error;
  Path self = dll::this_line_location(error);
  if (self.extension() != ".so") self = dll::program_location(error);
  return Resolved(self).parent_path().parent_path();
}

absl::Status Open(const Path& file, bool is_bundled, Registry& registry) {
  static auto& libraries = *new std::deque<dll::shared_library>;
  std::error_code error;
  const dll::shared_library& library =
      libraries.emplace_back(file, error, dll::load_mode::rtld_now | dll::load_mode::rtld_local);
  if (error) {
    const char* cause = dlerror();
    std::string_view why = cause != nullptr ? cause : "it is no shared library";
    if (why.starts_with(file.string() + ": ")) why.remove_prefix(file.string().size() + 2);
    return Error("cannot be loaded: ", why);
  }
  if (!library.has(kEntry)) return Error("it is no grapnel plugin: it does not export ", kEntry);
  return registry.Add(file.string(), is_bundled,
                      library.get<decltype(grapnel_plugin_entry)>(kEntry)(&HostTable()));
}

absl::Status Probe(const Path& file, Registry& registry) {
  const absl::Status status = RunInChild(kProbeLimits, [&] {
                                Open(file, false, registry).IgnoreError();
                                return WireWriter();
                              }).status();
  return At("died while loading", status);
}

bool IsWritableByAll(const Path& path) {
  std::error_code error;
  const fs::perms permissions = fs::status(path, error).permissions();
  return !error && (permissions & fs::perms::others_write) != fs::perms::none;
}

class Loader {
 public:
  Loader(LoadSettings settings, LoadedPlugins& loaded) : settings_(settings), loaded_(loaded) {}

  // `bundled` holds the lines of the list of files that came with grapnel.
  absl::Status LoadFrom(const Path& place, const std::set<std::string>& bundled = {}) {
    std::vector<Path> files = IsFolder(place) ? ListFolder(place) : std::vector<Path>{place};
    std::erase_if(files,
                  [&](const Path& file) { return file != place && file.extension() != ".so"; });
    if (!files.empty() && IsWritableByAll(place)) {
      loaded_.warnings.push_back(place.string() +
                                 ": anyone can write to it, and so run code as you");
    }
    for (const Path& file : files) {
      const bool may_wait = bundled.contains(file.filename().string() + kOnDemand);
      if (may_wait && settings_.is_lazy) {
        loaded_.put_off.push_back(file);
      } else {
        RETURN_IF_ERROR(Load(file, may_wait || bundled.contains(file.filename())));
      }
    }
    return absl::OkStatus();
  }

  // All that were put off, or just the one for a pass.
  absl::Status CatchUp(std::optional<std::string_view> pass = std::nullopt) {
    for (const Path& file : std::exchange(loaded_.put_off, {})) {
      if (pass && file.stem() != *pass) {
        loaded_.put_off.push_back(file);
      } else {
        RETURN_IF_ERROR(Load(file, /*is_bundled=*/true));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Load(const Path& found, bool is_bundled) {
    // Another's library may take a name of ours, which must be said whatever the pipeline is.
    if (!is_bundled) {
      settings_.is_lazy = false;
      RETURN_IF_ERROR(CatchUp());
    }
    const Path file = is_bundled ? found : Resolved(found);
    if (!seen_.insert(file).second) return absl::OkStatus();
    absl::Status status =
        settings_.probes && !is_bundled ? Probe(file, loaded_.registry) : absl::OkStatus();
    if (status.ok()) status = Open(file, is_bundled, loaded_.registry);
    if (absl::IsAlreadyExists(status)) return status;
    if (!status.ok()) loaded_.failures.push_back(Concat(file.string(), ": ", status.message()));
    return absl::OkStatus();
  }

  LoadSettings settings_;
  LoadedPlugins& loaded_;
  std::set<Path> seen_;
};

}  // namespace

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

std::vector<Path> SearchPath::ConfigFolders(std::string_view kind) const {
  std::vector<Path> folders;
  for (const std::vector<Path>* places : {&given, &from_environment}) {
    for (const Path& place : *places) folders.push_back(place / kind);
  }
  if (!user_data.empty()) folders.push_back(user_data / kind);
  folders.push_back(bundled_data / kind);
  return folders;
}

absl::Status LoadedPlugins::Require(std::string_view pass) {
  Loader loader({}, *this);
  if (registry.FindPass(pass) == nullptr) RETURN_IF_ERROR(loader.CatchUp(pass));
  return registry.FindPass(pass) == nullptr ? loader.CatchUp() : absl::OkStatus();
}

absl::Status LoadPlugins(const SearchPath& path, LoadSettings settings, LoadedPlugins& loaded) {
  Loader loader(settings, loaded);
  ASSIGN_OR_RETURN(const Bytes list, At("grapnel's install is incomplete",
                                        MapFile(path.bundled_plugins / kBundledList, 1 << 20)));
  RETURN_IF_ERROR(loader.LoadFrom(path.bundled_plugins, absl::StrSplit(ToAbsl(list.view), '\n')));
  for (const Path& place : path.given) {
    if (!Exists(place)) return UsageError("--plugins ", place.string(), ": no such folder or file");
    RETURN_IF_ERROR(loader.LoadFrom(place));
  }
  for (const Path& place : path.from_environment) {
    if (Exists(place)) RETURN_IF_ERROR(loader.LoadFrom(place));
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
