// Copying a tree that may hold links. The plan comes first, so that it can be judged.
#ifndef GRAPNEL_HOST_FORMATS_COPYING_H_
#define GRAPNEL_HOST_FORMATS_COPYING_H_

#include <functional>

#include "host/formats/files.h"

namespace grapnel::host {

struct CopyStep {
  enum Kind { kFolder, kFile, kInnerLink, kOuterLink };

  Kind kind;
  Path from;
  // Within the copy.
  Path to;
};

// Whether a file or folder that is reached through a link out of the tree is copied.
using FollowsLink = std::function<bool(const Path& resolved)>;

// For these entries of one folder. A link to a file in that folder gives a copy of the file. A link
// out of it gives a link to the same place, unless `follows` asks for what it leads to.
absl::StatusOr<std::vector<CopyStep>> PlanCopy(std::span<const Path> entries,
                                               const FollowsLink& follows);
// The copies are writable even if the originals are not.
absl::Status Copy(std::span<const CopyStep> plan, const Path& folder);

// Into a new file with the permissions of `from`, or over the content of an old one.
absl::Status CopyFile(const Path& from, const Path& to);

// With the permissions of `example` if that exists, but always open to its owner.
absl::Status MakeFolderLike(const Path& example, const Path& folder);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_COPYING_H_
