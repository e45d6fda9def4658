// The one header that a plugin includes.
//
//   GRAPNEL_PLUGIN("acme", "1.0", DoubleNegation, kScaleShapes, kScaleOp)
//
// After the name and version come, in any order:
// - Pass types, with `kName`, `kSummary` and `Run(Graph, Context)` or `Run(Model, Context)`; and
//   if they have them, `Describe(Options&)` and `kGivesUp`.
// - Constants of type ShapeFunctions, Evaluators, CostHandler and OpSignature.
#ifndef GRAPNEL_PLUGIN_HPP_
#define GRAPNEL_PLUGIN_HPP_

#include <string>

#include "grapnel/context.hpp"
#include "grapnel/cost.hpp"
#include "grapnel/graph.hpp"
#include "grapnel/handler.hpp"

namespace grapnel {

/// Such as "Scale(x: T) -> (y: T) {T: type, factor: float = 1}".
struct OpSignature {
  const char* text;
};

/// For a pass's `kGivesUp`: some GRAPNEL_GIVES_UP_*, and the same in words for its users. Words
/// alone stand for all the parts.
struct GivesUp {
  uint32_t parts;
  const char* text;
};

namespace internal {

/// Builds a plugin's descriptors. They point into one another, so they never move. It is hidden, or
/// two libraries whose passes have one type name would share its static variables.
class GRAPNEL_HIDDEN Descriptors {
 public:
  template <typename Pass>
  void Add() {
    constexpr bool kSeesModel = requires(Pass pass) { pass.Run(Model(), Context()); };
    static PassEntry entry;
    if constexpr (kHasOptions<Pass>) {
      Options options(&entry.options);
      Pass().Describe(options);
    }
    for (const grapnel_option& option : entry.options) entry.pointers.push_back(&option);
    entry.pass = {sizeof(grapnel_pass),
                  kSeesModel ? GRAPNEL_SCOPE_MODEL : GRAPNEL_SCOPE_GRAPH,
                  Pass::kName,
                  Pass::kSummary,
                  nullptr,
                  entry.pointers.data(),
                  entry.pointers.size(),
                  RunPass<Pass, kSeesModel>,
                  nullptr,
                  0};
    if constexpr (requires { Pass::kGivesUp.parts; }) {
      entry.pass.gives_up = Pass::kGivesUp.text;
      entry.pass.gives_up_parts = Pass::kGivesUp.parts;
    } else if constexpr (requires { Pass::kGivesUp; }) {
      entry.pass.gives_up = Pass::kGivesUp;
    }
    passes_.push_back(&entry.pass);
  }

  template <const auto& kItem>
  void Add() {
    if constexpr (requires { kItem.text; }) {
      op_signatures_.push_back(kItem.text);
      if (abi_needed < kAbi11 && HasTraitsOrConstraints(kItem.text)) abi_needed = kAbi11;
    } else {
      static HandlerEntry<decltype(kItem.rules[0].function)> entry;
      for (const auto& rule : kItem.rules) entry.Add(rule.ops, rule.function);
      handlers_.push_back(entry.Finish(kItem.name, kItem.summary));
    }
  }

  const grapnel_plugin* Finish(const char* name, const char* version) {
    plugin_ = {sizeof(plugin_),
               abi_needed,
               name,
               version,
               passes_.data(),
               passes_.size(),
               handlers_.data(),
               handlers_.size(),
               op_signatures_.data(),
               op_signatures_.size()};
    return &plugin_;
  }

 private:
  template <typename Pass>
  static constexpr bool kHasOptions = requires(Pass pass, Options options) {
    pass.Describe(options);
  };

  /// Whether an op's signature says more than ABI 1.0 could.
  static bool HasTraitsOrConstraints(std::string_view text) {
    for (const std::string_view sign : {"<=", ">=", " in ["}) {
      if (text.find(sign) != std::string_view::npos) return true;
    }
    const size_t attrs_end = text.rfind('}');
    text.remove_prefix(
        1 + (attrs_end != std::string_view::npos ? attrs_end : text.find(')', text.find("->"))));
    for (const std::string_view word : {"stateful", "commutative"}) {
      const size_t start = text.find_first_not_of(" \t\n");
      if (start != std::string_view::npos && text.substr(start).starts_with(word))
        text.remove_prefix(start + word.size());
    }
    return text.find_first_not_of(" \t\n") != std::string_view::npos;
  }

  struct PassEntry {
    grapnel_pass pass = {};
    std::vector<grapnel_option> options;
    std::vector<const grapnel_option*> pointers;
  };

  template <typename Pass, bool kSeesModel>
  static void RunPass(const void* /*state*/, grapnel_session* current, grapnel_graph graph) {
    Enter(current, [&] {
      Pass pass;
      if constexpr (kHasOptions<Pass>) {
        Options options;
        pass.Describe(options);
      }
      if constexpr (kSeesModel) {
        pass.Run(Model(), Context());
      } else {
        pass.Run(Graph(graph), Context());
      }
    });
  }

  template <typename Function>
  class HandlerEntry {
   public:
    void Add(std::string_view ops, Function function) {
      for (size_t at = 0; (at = ops.find_first_not_of(' ', at)) != std::string_view::npos;) {
        const std::string_view op = ops.substr(at, ops.find(' ', at) - at);
        names_.emplace_back(op);
        functions_.push_back(function);
        at += op.size();
      }
    }

    const grapnel_handler* Finish(const char* name, const char* summary) {
      for (const std::string& op : names_) ops_.push_back(op.c_str());
      handler_ = {sizeof(handler_), kKind, name, summary, ops_.data(), ops_.size(), Run, this};
      return &handler_;
    }

   private:
    static constexpr int32_t kKind =
        std::is_invocable_v<Function, ShapeCall>  ? GRAPNEL_SHAPE_FUNCTION
        : std::is_invocable_v<Function, EvalCall> ? GRAPNEL_EVALUATOR
                                                  : GRAPNEL_COST_HANDLER;

    static int32_t Run(const void* state, grapnel_session* current, size_t op, grapnel_work* out) {
      const Function function = static_cast<const HandlerEntry*>(state)->functions_[op];
      bool answered = false;
      Enter(current, [&] {
        if constexpr (kKind == GRAPNEL_SHAPE_FUNCTION) {
          function(ShapeCall());
          answered = true;
        } else if constexpr (kKind == GRAPNEL_EVALUATOR) {
          answered = function(EvalCall());
        } else if (const std::optional<Work> work = function(CostCall())) {
          CopySized({sizeof(grapnel_work), work->flags, ToC(work->family), work->operations,
                     work->bytes_read, work->bytes_written, work->scratch_bytes, work->iterations},
                    *out);
          answered = true;
        }
      });
      return answered;
    }

    grapnel_handler handler_ = {};
    std::vector<std::string> names_;
    std::vector<const char*> ops_;
    std::vector<Function> functions_;
  };

  grapnel_plugin plugin_ = {};
  std::vector<const grapnel_pass*> passes_;
  std::vector<const grapnel_handler*> handlers_;
  std::vector<const char*> op_signatures_;
};

}  // namespace internal
}  // namespace grapnel

#define GRAPNEL_PLUGIN(name, version, ...)                                     \
  const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host_table) { \
    ::grapnel::internal::host = host_table;                                    \
    static ::grapnel::internal::Descriptors descriptors;                       \
    static const grapnel_plugin* const plugin = [] {                           \
      GRAPNEL_RESCAN(GRAPNEL_ADD_EACH(__VA_ARGS__))                            \
      return descriptors.Finish(name, version);                                \
    }();                                                                       \
    return plugin;                                                             \
  }

// One template cannot take both types and constants, so the preprocessor adds the items one by
// one, up to 64 of them.
#define GRAPNEL_ADD_EACH(item, ...) \
  descriptors.Add<item>();          \
  __VA_OPT__(GRAPNEL_ADD_REST GRAPNEL_PARENTHESES(__VA_ARGS__))
#define GRAPNEL_ADD_REST() GRAPNEL_ADD_EACH
#define GRAPNEL_PARENTHESES ()
#define GRAPNEL_RESCAN(...) GRAPNEL_RESCAN16(GRAPNEL_RESCAN16(GRAPNEL_RESCAN16(__VA_ARGS__)))
#define GRAPNEL_RESCAN16(...) \
  GRAPNEL_RESCAN4(GRAPNEL_RESCAN4(GRAPNEL_RESCAN4(GRAPNEL_RESCAN4(__VA_ARGS__))))
#define GRAPNEL_RESCAN4(...) \
  GRAPNEL_RESCAN1(GRAPNEL_RESCAN1(GRAPNEL_RESCAN1(GRAPNEL_RESCAN1(__VA_ARGS__))))
#define GRAPNEL_RESCAN1(...) __VA_ARGS__

#endif  // GRAPNEL_PLUGIN_HPP_
