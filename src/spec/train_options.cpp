#include "spec/train_options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>
#include <type_traits>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "labels/label.h"

namespace pga {
namespace {

using Json = nlohmann::json;
using OptionNames = std::vector<std::string_view>;

// The inclusive bounds of a number.
struct Range {
  double min;
  double max;
};

// The values of an enumerated option, each with its JSON string.
template <typename Value>
using Choices = std::vector<std::pair<std::string_view, Value>>;

// Every method takes these.
constexpr auto kCommonOptions = std::to_array<std::string_view>(
    {"balance", "group_column", "key_column", "min_examples", "optimize", "seed", "top_k"});

constexpr Range kMinExamplesRange{1, 1e9};
constexpr Range kSeedRange{-1e15, 1e15};

Choices<AbsentLabels> get_absent_choices() {
  return {{"no", AbsentLabels::kNegative}, {"unknown", AbsentLabels::kUnknown}};
}

// Each overload of for_each_option calls visit(name, member, constraint) for the options that the
// user may set, in alphabetical order. The constraint is a Range for a number, Choices for an
// enumeration, and omitted for other types.
template <typename Visitor>
void for_each_option(TrainOptions& options, const Visitor& visit_accepted) {
  const auto visit = [&](std::string_view name, auto& member, const auto&... constraint) {
    if (options.method->has_option(name) || std::ranges::contains(kCommonOptions, name)) {
      visit_accepted(name, member, constraint...);
    }
  };
  visit("absent", options.absent, get_absent_choices());
  visit("activation", options.autoencoder.activation,
        Choices<AutoencoderActivation>{{"relu", AutoencoderActivation::kRelu},
                                       {"sigmoid", AutoencoderActivation::kSigmoid}});
  visit("atoms", options.mean_vector.atoms, Range{1, kMaxAtoms});
  visit("balance", options.balance, Range{0, 100});
  visit("cells", options.autoencoder.cells, Range{1, kMaxCells});
  visit("classes", options.semi_supervised.classes);
  visit("count_column", options.clicks.count_column);
  visit("different_margin", options.siamese.different_margin, Range{0, 2});
  visit("drop", options.semi_supervised.drop, Range{0, 100});
  visit("dropout", options.autoencoder.dropout, Range{0, 0.9});
  visit("extend", options.mean_vector.extend);
  visit("fine_tune", options.linear.fine_tune);
  visit("finish", options.clicks.finish,
        Choices<MethodId>{{"wrsvm", MethodId("wrsvm")}, {"siamese", MethodId("siamese")}});
  visit("frequency_weight", options.linear.frequency_weight, Range{0, 1});
  visit("gamma", options.kernel.gamma, Range{0.01, 100});
  visit("group_column", options.group_column);
  visit("hidden", options.linear.hidden, Range{0, 8192});
  visit("kernels", options.autoencoder.kernels, Range{1, kMaxKernels});
  visit("key_column", options.key_column);
  visit("max_examples", options.neighbors.max_examples, Range{2, 30'000});
  visit("min_examples", options.min_examples, kMinExamplesRange);
  visit("names", options.names);
  visit("neighbours", options.neighbors.neighbor_count, Range{1, kMaxNeighbors});
  visit("optimize", options.optimize,
        Choices<RuleObjective>{{"balanced", RuleObjective::kBalanced},
                               {"macro_f1", RuleObjective::kMacroF1}});
  visit("pair_weight", options.siamese.pair_weight, Range{0, 100});
  visit("passes", options.linear.passes, Range{0, 100});
  visit("patch", options.autoencoder.patch, Range{1, kMaxPatch});
  visit("rank", options.kernel.rank, Range{1, 12'000});
  visit("ranking_weight", options.linear.ranking_weight, Range{0, 100});
  visit("regularization", options.regularization, Range{1e-4, 1e4});
  visit("rounds", options.semi_supervised.rounds, Range{0, 1000});
  visit("same_margin", options.siamese.same_margin, Range{0, 2});
  visit("seed", options.seed, kSeedRange);
  visit("sharpness", options.neighbors.sharpness, Range{0.1, 1000});
  visit("smoothing", options.neighbors.smoothing, Range{0, 0.99});
  visit("sparse_coding", options.mean_vector.sparse_coding);
  visit("sparsity", options.mean_vector.sparsity, Range{1, kMaxSparsity});
  visit("squared", options.linear.squared);
  visit("top_k", options.top_k, Range{1, 1000});
}

template <typename Visitor>
void for_each_option(SuspectsOptions& options, const Visitor& visit) {
  visit("absent", options.training.absent, get_absent_choices());
  visit("group_column", options.training.group_column);
  visit("key_column", options.training.key_column);
  visit("max_suspects", options.max_suspects, Range{1, 100'000});
  visit("min_examples", options.training.min_examples, kMinExamplesRange);
  visit("seed", options.training.seed, kSeedRange);
}

template <typename Visitor>
void for_each_option(SamplingOptions& options, const Visitor& visit) {
  visit("key_column", options.key_column);
  visit("max_rows", options.max_rows, Range{1, 10'000});
  visit("seed", options.seed, kSeedRange);
}

[[noreturn]] void throw_invalid_value(std::string_view name, const Json& value,
                                      const std::string& expected) {
  throw Error(sqlstate::kInvalidParameterValue,
              format_text("invalid value for option \"{}\": {}", name,
                          value.is_structured() ? value.type_name() : value.dump()),
              format_text("It must be {}.", expected));
}

void parse_value(std::string_view name, const Json& value, std::string& member) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) {
    throw_invalid_value(name, value, "a string that is not empty");
  }
  value.get_to(member);
}

void parse_value(std::string_view name, const Json& value, std::vector<std::string>& member) {
  if (!value.is_array() || value.empty() || !std::ranges::all_of(value, &Json::is_string)) {
    throw_invalid_value(name, value, "an array of one or more strings");
  }
  value.get_to(member);
  labels::check_label_count(member.size());
  std::ranges::for_each(member, labels::check_label);
}

void parse_value(std::string_view name, const Json& value, bool& member) {
  if (!value.is_boolean()) throw_invalid_value(name, value, "true or false");
  value.get_to(member);
}

template <typename Value>
void parse_value(std::string_view name, const Json& value, Value& member,
                 const Choices<Value>& choices) {
  for (const auto& [text, choice] : choices) {
    if (!value.is_string() || value.get_ref<const std::string&>() != text) continue;
    member = choice;
    return;
  }
  throw_invalid_value(name, value, "one of " + quote_names(std::views::keys(choices)));
}

template <typename Number>
void parse_value(std::string_view name, const Json& value, Number& member, Range range) {
  constexpr bool kIsInteger = std::is_integral_v<Number>;
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (std::isnan(number) || number < range.min || number > range.max ||
      (kIsInteger && number != std::floor(number))) {
    throw_invalid_value(name, value,
                        format_text("a {}number from {:g} to {:g}", kIsInteger ? "whole " : "",
                                    range.min, range.max));
  }
  member = static_cast<Number>(number);
}

template <typename Value>
Value& get_assignable(Value& member) {
  return member;
}
template <typename Value>
Value& get_assignable(std::optional<Value>& member) {
  return member.emplace();
}

template <typename Value>
Json serialize_value(const Value& member, Range /*range*/ = {}) {
  return member;
}
template <typename Value>
Json serialize_value(const std::optional<Value>& member, Range /*range*/ = {}) {
  return member ? Json(*member) : Json();
}
template <typename Value>
Json serialize_value(const Value& member, const Choices<Value>& choices) {
  return std::ranges::find(choices, member, &Choices<Value>::value_type::second)->first;
}

template <typename Options>
std::string serialize_options(Options options) {
  Json object;
  for_each_option(options,
                  [&](std::string_view name, const auto& member, const auto&... constraint) {
                    object[name] = serialize_value(member, constraint...);
                  });
  return object.dump();
}

// Reads a JSON object into an options struct.
class OptionParser {
 public:
  template <typename Options>
  OptionParser(std::string_view json, Options& options)
      : unknown_(Json::parse(json, nullptr, /*allow_exceptions=*/false)) {
    if (!unknown_.is_object()) {
      throw Error(sqlstate::kInvalidParameterValue, "options must be a JSON object",
                  R"(For example: options => '{"seed": 7}'.)");
    }
    for_each_option(options, [&](std::string_view name, auto& member, const auto&... constraint) {
      accepted_.push_back(name);
      const auto value = unknown_.find(name);
      if (value == unknown_.end()) return;
      if (!value->is_null()) {
        parse_value(assigned_.emplace_back(name), *value, get_assignable(member), constraint...);
      }
      unknown_.erase(value);
    });
  }

  // The options whose value was not null.
  const OptionNames& get_assigned_options() const { return assigned_; }
  bool has_unknown_option(std::string_view name) const { return unknown_.contains(name); }

  // `owner` is the name of the method or SQL function.
  void check_no_unknown_options(std::string_view owner) const {
    if (unknown_.empty()) return;
    throw Error(sqlstate::kInvalidParameterValue,
                format_text("unknown option \"{}\"", unknown_.begin().key()),
                format_text("The options of {} are: {}.", owner,
                            join_text(accepted_, ", ", std::identity())));
  }

 private:
  Json unknown_;
  OptionNames accepted_;
  OptionNames assigned_;
};

void check_supports_absent(MethodId method) {
  if (method->has_option("absent")) return;
  std::vector<std::string_view> supporting_methods;
  for (const MethodDescriptor& descriptor : kMethodDescriptors) {
    if (descriptor.has_option("absent")) supporting_methods.push_back(descriptor.name);
  }
  throw Error(
      sqlstate::kInvalidParameterValue,
      format_text(R"(method "{}" does not take the option "absent")", method->name),
      format_text("It cannot tell a rejection from a label that is not listed. These can: {}.",
                  quote_names(supporting_methods)));
}

void check_compatible_with_extend(const OptionNames& assigned_options) {
  for (const std::string_view name : assigned_options) {
    if (name == "extend" || name == "key_column" || name == "min_examples") continue;
    throw Error(sqlstate::kInvalidParameterValue,
                format_text(R"(option "{}" cannot be used with "extend")", name),
                "A model keeps its settings when it is extended. Train it anew to change them.");
  }
}

}  // namespace

TrainOptions parse_train_options(std::string_view json, MethodId method) {
  TrainOptions options{.method = method};
  const bool is_labelled_by_words = method->rows == RowInput::kLabelledByWords;
  // No row lists every word that applies to it.
  if (is_labelled_by_words) options.absent = AbsentLabels::kUnknown;

  const OptionParser parser(json, options);
  if (parser.has_unknown_option("absent")) check_supports_absent(method);
  if (options.has_partial_labels()) check_supports_absent(options.clicks.finish);
  parser.check_no_unknown_options(method->name);
  if (options.linear.passes && !options.linear.fine_tune) {
    throw Error(sqlstate::kInvalidParameterValue, R"(option "passes" needs "fine_tune")");
  }
  if (is_labelled_by_words && !options.semi_supervised.classes) {
    throw Error(sqlstate::kInvalidParameterValue,
                format_text(R"(method "{}" needs the option "classes")", method->name),
                R"(Name the words to learn: options => '{"classes": ["dog", "beach"]}'.)");
  }
  if (options.mean_vector.extend) check_compatible_with_extend(parser.get_assigned_options());
  return options;
}

SuspectsOptions parse_suspects_options(std::string_view json) {
  SuspectsOptions options;
  OptionParser(json, options).check_no_unknown_options("annotate.suspects");
  return options;
}

SamplingOptions parse_sampling_options(std::string_view json, std::string_view function_name) {
  SamplingOptions options;
  OptionParser(json, options).check_no_unknown_options(function_name);
  return options;
}

std::string to_json(const TrainOptions& options) {
  return serialize_options(options);
}

std::string to_json(const SamplingOptions& options) {
  return serialize_options(options);
}

}  // namespace pga
