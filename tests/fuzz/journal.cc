// What an isolated pass sends to its parent. Whatever it is, the model is either valid after it or
// refused, and a rollback leaves no trace.

#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "host/graph/verifier.h"
#include "host/loader/isolation.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

// Something for each kind of edit: a feed, a group, a loop, calls and an op that is not known.
constexpr std::string_view kModel = R"(
  x = Placeholder() {dtype: float, shape: <2>}
  w = Const() {value: float<2>[1, 2]}
  twice = AddV2(w, w)
  fed = Neg(x)
  same = Identity(fed, ^twice) {_class: ["loc:@w"]}
  a = Mul(same, twice)
  b = Mul(twice, same)
  call = PartitionedCall(a) {f: @negate, Tout: [float]}
  direct = negate(b)
  yes = Const() {value: bool<>[true]}
  branch = If(yes, call) {then_branch: @negate, else_branch: @odd, Tout: [float]}
  stays = odd(direct)
  enter = Enter(branch) {frame_name: "loop"}
  merge = Merge(enter, next) {T: float}
  no = Const(^merge) {value: bool<>[false]}
  goes = LoopCond(no)
  switch = Switch(merge, goes)
  next = NextIteration(switch:1) {T: float}
  exit = Exit(switch)
  out = AddN(exit, stays)
  unused = Abs(x)
  function negate {
    y = _Arg() {T: float, index: 0}
    n = Neg(y)
    r = _Retval(n) {index: 0}
  }
  function odd {_noinline: true} {
    y = _Arg() {T: float, index: 0}
    i = Identity(y)
    u = Unknown(i)
    r = _Retval(u) {T: float, index: 0}
    control_outputs(u)
  }
  function spare {
    y = _Arg() {T: float, index: 0}
    r = _Retval(y) {index: 0}
  })";

std::unique_ptr<Model> LoadModel() {
  static const Bytes kBinary = Bytes::Of(
      WriteGraphDef(*Must(LoadListing(kModel), "the model is malformed").front().model).Flatten());
  const LoadOptions options = {.interface = {.fetches = {"out"}, .feeds = {"fed"}}};
  return std::move(Must(Load({.bytes = kBinary}, options), "the model").front().model);
}

bool RunJournal(std::string_view input) {
  static const std::string kOriginal = WriteGraphDef(*LoadModel()).Flatten();
  const std::unique_ptr<Model> model = LoadModel();
  Structure structure(*model);
  PassNotes notes;
  model->journal().Begin();
  const bool is_taken = TakeResult(std::string(input), *model, notes).ok() &&
                        VerifyEdits(structure, /*is_model_pass=*/true).ok();
  if (is_taken) {
    WriteListing(*model);
    CheckRoundTrip(*model);
  }
  model->journal().Rollback();
  Require(WriteGraphDef(*model).Flatten() == kOriginal, "a rollback left a trace");
  // A pass may refuse the model, and what it then sends is a seed too.
  return is_taken || notes.is_refusal;
}

Seeds JournalSeeds() {
  Seeds seeds;
  for (const auto& [name, pass] : Plugins().registry.passes()) {
    const std::unique_ptr<Model> model = LoadModel();
    std::vector<OptionValue> options;
    options.reserve(pass.options.size());
    for (const Option& option : pass.options) options.push_back(option.default_value);
    PassCall call = {&pass, options};
    model->journal().Begin();
    seeds.push_back(CallAndEncode(*Analyse(*model), call).Flatten());
  }
  return seeds;
}

}  // namespace

const Target kJournal = {"journal", RunJournal, JournalSeeds};

}  // namespace grapnel::host::fuzz
