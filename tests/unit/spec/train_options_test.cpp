#include "spec/train_options.h"

#include <nlohmann/json.hpp>

#include "spec/input_layer.h"
#include "support/expect_error.h"

namespace pga {
namespace {

TEST(TrainOptions, ReadsEveryOptionAndWritesItBack) {
  const std::string all_options =
      R"({"absent":"unknown",)"
      R"("balance":0.5,"fine_tune":true,"frequency_weight":0.75,"group_column":"album",)"
      R"("hidden":16,"key_column":"no","min_examples":3,"names":false,)"
      R"("optimize":"macro_f1","passes":2,)"
      R"("ranking_weight":0.0,"regularization":4.0,"seed":-7,"top_k":3})";
  const TrainOptions options = parse_train_options(all_options);
  EXPECT_EQ(options.group_column, "album");
  EXPECT_EQ(options.seed, -7);
  EXPECT_EQ(to_json(options), all_options);
}

TEST(TrainOptions, NullAndAbsenceKeepTheDefaults) {
  EXPECT_EQ(to_json(parse_train_options("{}")), to_json(TrainOptions{}));
  EXPECT_EQ(to_json(parse_train_options(R"({"hidden": null, "regularization": null})")),
            to_json(TrainOptions{}));
}

TEST(TrainOptions, AnUnknownOptionListsTheValidOnes) {
  try {
    parse_train_options(R"({"sead": 1})");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.sqlstate(), "22023");
    EXPECT_STREQ(error.what(), "unknown option \"sead\"");
    EXPECT_NE(error.hint().find("regularization, seed"), std::string::npos);
  }
}

TEST(TrainOptions, RejectsInvalidValues) {
  for (const char* json :
       {R"({"seed": 1.5})", R"({"seed": "1"})", R"({"seed": 1e30})", R"({"hidden": -1})",
        R"({"hidden": true})", R"({"min_examples": 0})", R"({"regularization": 0})",
        R"({"group_column": 3})", R"({"group_column": ""})", R"({"top_k": [5]})",
        R"({"optimize": "f1"})", R"({"optimize": 1})"}) {
    EXPECT_TRUE(fails_with([&] { parse_train_options(json); }, "22023", "invalid value")) << json;
  }
  for (const char* json : {"", "[]", "3", "{"}) {
    EXPECT_TRUE(fails_with([&] { parse_train_options(json); }, "22023", "JSON object")) << json;
  }
}

TEST(TrainOptions, SurvivesDeepNesting) {
  const std::string json =
      R"({"seed":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  EXPECT_TRUE(fails_with([&] { parse_train_options(json); }, "22023", "array"));
}

TEST(TrainOptions, RejectsOptionsOfOtherMethodsAndInvalidCombinations) {
  const auto fails = [](MethodId method, const char* json, const char* expected_text) {
    return fails_with([&] { parse_train_options(json, method); }, "22023", expected_text);
  };
  EXPECT_TRUE(fails("svm", R"({"gamma": 1})", "unknown option"));
  EXPECT_TRUE(fails("jec", R"({"absent": "no"})", R"(method "jec" does not take)"));
  EXPECT_TRUE(fails("clicks", R"({"absent": "unknown", "finish": "siamese"})",
                    R"(method "siamese" does not take)"));
  EXPECT_TRUE(fails("wrsvm", R"({"passes": 1})", "fine_tune"));
  EXPECT_TRUE(fails("weak", "{}", "classes"));
  EXPECT_TRUE(fails("mean_vector", R"({"extend": true, "atoms": 8})", "cannot be used"));
}

TEST(FunctionOptions, EachFunctionTakesOnlyItsOwn) {
  const SuspectsOptions suspects =
      parse_suspects_options(R"({"absent": "unknown", "max_suspects": 3})");
  EXPECT_TRUE(suspects.training.has_partial_labels());
  EXPECT_EQ(suspects.max_suspects, 3);
  EXPECT_EQ(to_json(parse_sampling_options(R"({"max_rows": 5})", "annotate.define")),
            R"({"key_column":null,"max_rows":5,"seed":0})");
  EXPECT_TRUE(fails_with([] { parse_suspects_options(R"({"max_rows": 5})"); }, "22023", "unknown"));
  EXPECT_TRUE(fails_with([] { parse_sampling_options(R"({"absent": "no"})", "annotate.suggest"); },
                         "22023", "unknown"));
}

TEST(MethodRegistry, NamesAreSortedAndDistinct) {
  EXPECT_EQ(
      std::ranges::adjacent_find(kMethodDescriptors, std::greater_equal(), &MethodDescriptor::name),
      kMethodDescriptors.end());
  EXPECT_TRUE(fails_with([] { parse_method("svn"); }, "22023", "unknown method"));
}

TEST(MethodRegistry, EveryListedOptionExists) {
  for (const MethodDescriptor& descriptor : kMethodDescriptors) {
    const auto defaults =
        nlohmann::json::parse(to_json(TrainOptions{.method = parse_method(descriptor.name)}));
    for (const std::string_view option : descriptor.options) {
      EXPECT_TRUE(option.empty() || defaults.contains(option)) << descriptor.name << ": " << option;
    }
  }
}

TEST(InputLayer, FollowsTheDescriptorAndTheOptions) {
  const auto resolve = [](MethodId method, const char* json) {
    return resolve_input_layer(parse_train_options(json, method), std::nullopt, "resnet18");
  };
  EXPECT_EQ(resolve("svm", "{}"), "resnet18");
  EXPECT_EQ(resolve("wrsvm", R"({"fine_tune": true})"), "resnet18:trunk/map");
  EXPECT_EQ(resolve("mean_vector", "{}"), "resnet18:stage4/map");
  EXPECT_EQ(resolve("mean_vector", R"({"sparse_coding": false})"), "resnet18");
  EXPECT_EQ(resolve("autoencoder", "{}"), "pixels");
}

}  // namespace
}  // namespace pga
