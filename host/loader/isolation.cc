#include "host/loader/isolation.h"

#include "host/graph/journal_codec.h"
#include "host/values/wire.h"

namespace grapnel::host {
namespace {

enum Field : uint32_t {
  kFailure = 1,
  kEdits = 2,
  kCounter = 3,
  kRemark = 4,
  kWarning = 5,
  kFinding = 6,
  kRefusal = 7
};
// Of a remark, and then of a finding.
enum RemarkField : uint32_t { kFunction = 1, kNode = 2, kText = 3, kSeverity, kSource, kRule };

WireWriter EncodeRemark(const Remark& remark) {
  WireWriter entry;
  entry.Bytes(kFunction, remark.function);
  entry.Bytes(kNode, remark.node);
  entry.Bytes(kText, remark.text);
  return entry;
}

}  // namespace

WireWriter CallAndEncode(Analysis& analysis, PassCall& call) {
  const absl::StatusOr<bool> changed = CallPass(analysis, call);
  WireWriter out;
  if (!changed.ok()) out.Bytes(kFailure, ToStd(changed.status().message()));
  if (call.notes.is_refusal) out.Varint(kRefusal, 1);
  if (changed.ok() && *changed) out.Message(kEdits, EncodeEdits(analysis.model()));
  for (const auto& [name, count] : call.notes.counters) {
    WireWriter entry;
    entry.Bytes(kMapKey, name);
    entry.Varint(kMapValue, count);
    out.Message(kCounter, entry);
  }
  for (const Remark& remark : call.notes.remarks) out.Message(kRemark, EncodeRemark(remark));
  for (const Finding& finding : call.notes.findings) {
    WireWriter entry = EncodeRemark(finding.remark);
    entry.Varint(kSeverity, finding.severity);
    entry.Bytes(kSource, finding.source);
    entry.Bytes(kRule, finding.rule);
    out.Message(kFinding, entry);
  }
  for (const std::string& warning : call.notes.warnings) out.Bytes(kWarning, warning);
  return out;
}

absl::StatusOr<bool> CallPassInChild(Analysis& analysis, PassCall& call,
                                     const ChildLimits& limits) {
  ASSIGN_OR_RETURN(std::string received,
                   RunInChild(limits, [&] { return CallAndEncode(analysis, call); }));
  return TakeResult(std::move(received), analysis.model(), call.notes);
}

absl::StatusOr<bool> TakeResult(std::string received, Model& model, PassNotes& notes) {
  if (std::cmp_greater(received.size(), kMaxMessageBytes))
    return Error("made more than 2 GiB of edits; run it with --in-process");
  const auto message = std::make_shared<const std::string>(std::move(received));
  absl::StatusOr<bool> changed = false;
  WireReader in(*message);
  while (in.Next()) {
    const auto text = [&](uint32_t field) { return std::string(FieldOf(in.bytes(), field)); };
    if (in.IsBytes(kFailure)) changed = Error(in.bytes());
    notes.is_refusal |= in.IsVarint(kRefusal);
    if (in.IsBytes(kCounter))
      notes.counters[text(kMapKey)] = static_cast<int64_t>(VarintOf(in.bytes(), kMapValue));
    const auto remark = [&] { return Remark{text(kFunction), text(kNode), text(kText)}; };
    if (in.IsBytes(kRemark)) notes.remarks.push_back(remark());
    if (in.IsBytes(kFinding)) {
      notes.findings.push_back({static_cast<int32_t>(VarintOf(in.bytes(), kSeverity)),
                                text(kSource), text(kRule), remark()});
    }
    if (in.IsBytes(kWarning)) notes.warnings.emplace_back(in.bytes());
    if (!in.IsBytes(kEdits)) continue;
    model.Hold(message);
    RETURN_IF_ERROR(ReplayEdits(in.bytes(), model));
    changed = true;
  }
  if (!in.ok()) return Error("sent back a result that is malformed");
  return changed;
}

}  // namespace grapnel::host
