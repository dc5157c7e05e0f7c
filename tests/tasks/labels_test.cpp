#include "tasks/labels/labels.h"

#include <gmock/gmock.h>

#include <format>

#include "io/strings/label_spelling.h"
#include "mezzo/core/errors.h"
#include "support/log_capture.h"
#include "tasks/labels/classes.h"

namespace mezzo::tasks {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Names = std::vector<std::string>;

// One label a line.
FileLabels file_of(const Names& labels, LabelForm form = LabelForm::one_class) {
  FileLabels file{.file = "data", .form = form};
  for (int64_t line = 0; const std::string& label : labels) file.add(label, ++line);
  return file;
}

FileLabels tags_of(const Names& tags) {
  return file_of(tags, LabelForm::tags);
}

// "label=number:name" for each label, or the error.
template <class Settle>
std::string show(const Settle& settle, const FileLabels& labels) {
  try {
    const LabelReading reading = settle().read(labels);
    std::string shown;
    for (const std::string& label : labels.sorted()) {
      const int64_t id = reading.ids.at(label);
      shown += std::format("{}{}={}:{}", shown.empty() ? "" : " ", label, id, reading.names[id]);
    }
    return shown;
  } catch (const InputError& error) {
    return error.what();
  }
}

Options to_train(const std::string& class_names = "") {
  return {.model = "model", .train_file = "data", .class_names = class_names};
}

std::string trained(const FileLabels& labels, const Options& options = to_train(),
                    const ModelClasses& checkpoint = {}) {
  return show([&] { return Classes::to_train(options, checkpoint, labels); }, labels);
}

std::string validated(const Names& training, const Names& validation,
                      const std::string& class_names = "") {
  return show([&] { return Classes::to_train(to_train(class_names), {}, file_of(training)); },
              file_of(validation));
}

std::string evaluated(const ModelClasses& model, const FileLabels& labels,
                      const std::string& class_names = "") {
  const Options options{.model = "model", .class_names = class_names};
  return show([&] { return Classes::of_model(options, model, labels); }, labels);
}

TEST(Spelling, WhatLooksTheSameIsTheSame) {
  for (const char* label : {"caf\u00E9 noir", "cafe\u0301\u00A0noir", "\uFEFFcafé \t noir\u3000",
                            "\u200Ecaf\u00ADé\u202Fnoir\u200B"}) {
    EXPECT_EQ(normalized_label(label), "caf\u00E9 noir");
  }
  EXPECT_EQ(normalized_label("x\u00B2 \u0645\u200C\u0645"), "x\u00B2 \u0645\u200C\u0645");
}

TEST(Spelling, OnlyASpreadsheetsIntegersAreRespelled) {
  for (const char* one : {"-1", "-1.0", "\u22121", "-1.00E+00"}) {
    EXPECT_EQ(canonical_label(one), "-1");
  }
  EXPECT_EQ(canonical_label("0.0"), "0");
  for (const char* code : {"007", "038.0", "2E1", "1.50"}) EXPECT_EQ(canonical_label(code), code);
}

TEST(Spelling, ALabelFindsTheOnlyClassThatItIsLike) {
  const ClassFinder finder(Names{"Не спам", "pos", "POS", "38.0", "7", "e\u0301"});
  EXPECT_EQ(finder.alike("НЕ_СПАМ."), 0);
  EXPECT_EQ(finder.named("НЕ_СПАМ."), std::nullopt);
  EXPECT_EQ(finder.alike("POS"), 2);
  EXPECT_EQ(finder.alike("Pos"), std::nullopt);
  EXPECT_EQ(finder.alike("38"), 3);
  EXPECT_EQ(finder.alike("38.00"), std::nullopt);
  EXPECT_EQ(finder.alike("038.0"), std::nullopt);
  EXPECT_EQ(finder.alike("7.0"), 4);
  EXPECT_EQ(finder.named("\u00E9"), 5);
}

TEST(Labels, SortByValueOnlyIfAllAreIntegers) {
  EXPECT_THAT(file_of({"10", "2", "-1", "2"}).sorted(), ElementsAre("-1", "2", "10"));
  EXPECT_THAT(file_of({"10", "2", "b", "B"}).sorted(), ElementsAre("10", "2", "B", "b"));
  EXPECT_THAT(file_of({"1", "01", "1"}).sorted(), ElementsAre("01", "1"));
}

TEST(Labels, OrdinaryOnesRaiseNoDoubt) {
  for (const Names& labels : std::vector<Names>{{"-1", "1"},
                                                {"-1", "0", "1"},
                                                {"-2", "-1", "0", "1"},
                                                {"-1", "-0.5", "0.5", "1"},
                                                {"+", "-"},
                                                {"A+", "A", "A-"},
                                                {"C", "C++", "C#"},
                                                {"1", "2", "3", "4+"},
                                                {"038.0", "38.0", "V10"},
                                                {"none", "mild", "unknown"}}) {
    const Doubts doubts = doubts_about(file_of(labels));
    EXPECT_THAT(doubts.like_none, IsEmpty()) << labels.front();
    EXPECT_THAT(doubts.respelled, IsEmpty()) << labels.front();
  }
  EXPECT_THAT(doubts_about(tags_of({"O", "PER", "ORG"})).like_none, IsEmpty());
}

TEST(Labels, ThoseThatMayMeanNoneAreFound) {
  const auto like_none = [](const FileLabels& labels) { return doubts_about(labels).like_none; };
  for (const char* none : {"-", "NaN", "#N/A", "None", "null", "?", "-1"}) {
    EXPECT_THAT(like_none(file_of({"yes", none, "no"})), ElementsAre(none));
  }
  EXPECT_THAT(like_none(file_of({"0", "1", "2", "-1"})), ElementsAre("-1"));
  EXPECT_THAT(like_none(file_of({"-99", "-1", "0", "1"})), ElementsAre("-99"));
  EXPECT_THAT(like_none(file_of({"0", "1", "todo"})), ElementsAre("todo"));
  EXPECT_THAT(like_none(tags_of({"-1", "0", "1"})), ElementsAre("-1"));
  EXPECT_THAT(like_none(tags_of({"O", "B-X", "I-X", "York"})), ElementsAre("York"));
}

TEST(Classes, OneErrorSettlesEveryDoubtEitherWay) {
  const FileLabels labels = file_of({"pos", "neg", "pos", "POS", "NaN", "-"});
  EXPECT_THAT(trained(labels),
              AllOf(HasSubstr(R"(data:5: "NaN" may mean)"),
                    HasSubstr(R"(data:4: "POS" may be another spelling of "pos")"),
                    HasSubstr(R"(pass --unlabelled '["-","NaN"]' --class_names neg,pos or)"),
                    EndsWith("--class_names -,NaN,POS,neg,pos")));
  EXPECT_EQ(trained(file_of({"pos", "neg", "POS"}), to_train("neg,pos")),
            "POS=1:pos neg=0:neg pos=1:pos");
  EXPECT_EQ(trained(labels, to_train("-,NaN,POS,neg,pos")),
            "-=0:- NaN=1:NaN POS=2:POS neg=3:neg pos=4:pos");
}

TEST(Classes, TheirFlagReadsBackAsItIsPrinted) {
  EXPECT_EQ(class_names_option(Names{"it's", "a b"}), R"(--class_names 'it'\''s,a b')");
  EXPECT_EQ(class_names_option(Names{"a, b", "c"}), R"(--class_names '["a, b","c"]')");
  EXPECT_THAT(declared_classes(to_train(R"(["a, b","c"])")), ElementsAre("a, b", "c"));
  EXPECT_THAT(declared_classes(to_train("[CLS], e\u0301")), ElementsAre("[CLS]", "\u00E9"));
  EXPECT_THAT(trained(file_of({"a"}), to_train("a,b,a")), HasSubstr(R"("a" twice)"));
  EXPECT_THAT(trained(file_of({"a"}), to_train("a,,b")), HasSubstr("empty name"));
}

TEST(Classes, DeclaredNamesGoToNumbersInOrder) {
  EXPECT_EQ(trained(file_of({"2", "0"}), to_train("c,b,a")), "0=0:c 2=2:a");
  EXPECT_EQ(trained(file_of({"1", "2", "3"}), to_train("c,b,a")), "1=0:c 2=1:b 3=2:a");
  EXPECT_EQ(trained(file_of({"1", "-1"}), to_train("bad,good")), "-1=0:bad 1=1:good");
  EXPECT_EQ(trained(file_of({"-1", "0", "2"}), to_train("2,-1,0")), "-1=1:-1 0=2:0 2=0:2");
  EXPECT_EQ(trained(file_of({"0", "1"}), to_train("1,2")), "0=0:1 1=1:2");
  EXPECT_THAT(trained(file_of({"0", "1", "-1"}), to_train("a,b")),
              AllOf(StartsWith("data:3:"), HasSubstr("--unlabelled -1")));
  EXPECT_THAT(trained(tags_of({"0", "1", "-1"}), to_train("O,B-X,I-X")),
              HasSubstr("--unlabelled -1"));
  EXPECT_THAT(trained(file_of({"a", "c"}), to_train("a,b")), EndsWith("--class_names a,b,c"));
}

TEST(Classes, AValidationFileIsReadAsTheTrainingFile) {
  const test::LogCapture log;
  EXPECT_EQ(validated({"1", "2", "3"}, {"1", "2"}, "a,b,c"), "1=0:a 2=1:b");
  EXPECT_EQ(validated({"0", "1"}, {"b"}, "a,b"), "b=1:b");
  EXPECT_EQ(validated({"a", "b"}, {"1"}, "b,a"), "1=1:a");
  EXPECT_EQ(validated({"neg", "pos"}, {"POS"}), "POS=1:pos");
  EXPECT_EQ(log.text(), "");
  EXPECT_THAT(validated({"0", "1", "2"}, {"1", "2", "3"}, "a,b,c"), HasSubstr("none for '3'"));
  EXPECT_THAT(validated({"0", "1"}, {"-1", "0", "1"}), HasSubstr("--unlabelled -1"));
  EXPECT_THAT(validated({"neg", "pos"}, {"pos", "POS"}), HasSubstr("--class_names neg,pos or"));
  EXPECT_THAT(validated({"neg", "pos"}, {"0", "1"}), HasSubstr("--class_names neg,pos"));
  EXPECT_THAT(validated({"neg", "pos"}, {"bad", "good"}), HasSubstr("none is 'bad', 'good'"));

  EXPECT_EQ(validated({"a", "b"}, {"a", "new"}), "a=0:a new=2:new");
  EXPECT_THAT(log.text(), HasSubstr("data has labels that training never saw: 'new'"));
}

TEST(Classes, NumbersTakeNoNamesInAnUnknownOrder) {
  const ModelClasses model{.names = {"POSITIVE", "NEGATIVE"}};
  const FileLabels numbers = file_of({"0", "1"});
  EXPECT_THAT(evaluated(model, numbers), EndsWith("--class_names POSITIVE,NEGATIVE"));
  EXPECT_EQ(evaluated(model, numbers, "negative,positive"), "0=1:NEGATIVE 1=0:POSITIVE");
  EXPECT_THAT(evaluated(model, numbers, "neg,pos"), HasSubstr("does not match"));
  EXPECT_EQ(trained(numbers, to_train(), model), "0=0:0 1=1:1");

  const ModelClasses tagger{.names = {"O", "B-X", "B-Y"}};
  EXPECT_THAT(trained(tags_of({"0", "2"}), to_train(), tagger), EndsWith("O,B-X,B-Y"));
  EXPECT_EQ(trained(tags_of({"0", "5"}), to_train(), tagger), "0=0:0 5=1:5");
  const ModelClasses sorted{
      {"B-LOC", "B-MISC", "B-ORG", "B-PER", "I-LOC", "I-MISC", "I-ORG", "I-PER", "O"}};
  EXPECT_THAT(evaluated(sorted, tags_of({"0"})),
              HasSubstr("--class_names O,B-PER,I-PER,B-ORG,I-ORG,B-LOC,I-LOC,B-MISC,I-MISC for"));
  Options options = to_train();
  options.resuming = true;
  EXPECT_EQ(trained(tags_of({"0", "2"}), options, tagger), "0=0:O 2=2:B-Y");
}

TEST(Classes, NumbersInAKnownOrderNeedNoFlag) {
  const test::LogCapture log;
  EXPECT_EQ(evaluated({{"LABEL_0", "LABEL_1", "LABEL_2"}}, file_of({"2"})), "2=2:LABEL_2");
  const ModelClasses from_one{.names = {"a", "b", "c"}, .numbers = {1, 2, 3}, .trained_here = true};
  EXPECT_EQ(evaluated(from_one, file_of({"1", "2"})), "1=0:a 2=1:b");
  EXPECT_EQ(evaluated(from_one, file_of({"1", "2"}), "a,b,c"), "1=0:a 2=1:b");
  EXPECT_EQ(evaluated(from_one, file_of({"0", "2"}), "a,b,c"), "0=0:a 2=2:c");
  EXPECT_EQ(evaluated(from_one, file_of({"c"})), "c=2:c");
  EXPECT_EQ(log.text(), "");
  EXPECT_EQ(trained(file_of({"2", "3"}), to_train(), from_one), "2=1:b 3=2:c");
  EXPECT_THAT(Classes::to_train(to_train("a,b"), {}, file_of({"4", "0"})).numbers(),
              ElementsAre(0, 4));
}

TEST(Classes, OtherNamesForAModelsClassesMustBeDeclared) {
  const ModelClasses unnamed{.names = {"LABEL_0", "LABEL_1"}};
  EXPECT_THAT(evaluated(unnamed, file_of({"spam", "ham"})), EndsWith("--class_names ham,spam"));
  EXPECT_THAT(evaluated(unnamed, file_of({"1", "2"})), EndsWith("--class_names 1,2"));
  EXPECT_THAT(evaluated(unnamed, file_of({"-1", "1"})), EndsWith("--class_names -1,1"));
  EXPECT_EQ(evaluated(unnamed, file_of({"1", "2"}), "1,2"), "1=0:1 2=1:2");
  EXPECT_EQ(evaluated(unnamed, file_of({"ham"}), "spam,ham"), "ham=1:ham");
  EXPECT_THAT(evaluated(unnamed, file_of({"a"}), "a,b,c"), HasSubstr("has 2 classes"));

  const ModelClasses named{.names = {"negative", "neutral", "positive"}};
  const FileLabels labels = file_of({"neg", "neutral", "pos"});
  EXPECT_THAT(evaluated(named, labels),
              AllOf(HasSubstr("--class_names negative,neutral,positive,neg,pos "),
                    EndsWith("--class_names neg,neutral,pos")));
  EXPECT_EQ(evaluated(named, labels, "neg,neutral,pos"), "neg=0:neg neutral=1:neutral pos=2:pos");
  EXPECT_THAT(evaluated(named, labels, "neutral,neg,pos"), HasSubstr("does not match"));

  const ModelClasses numbered{.names = {"0", "2"}, .trained_here = true};
  EXPECT_EQ(evaluated(numbered, file_of({"2"}), "a,b,c"), "2=1:c");
}

TEST(Classes, TagsAreReadInTheModelsScheme) {
  const test::LogCapture log;
  const FileLabels bilou = tags_of({"B-X", "L-X", "O", "U-X", "U-Y"});
  EXPECT_EQ(evaluated({{"O", "B-X", "I-X"}}, bilou),
            "B-X=1:B-X L-X=2:I-X O=0:O U-X=1:B-X U-Y=3:B-Y");
  EXPECT_EQ(evaluated({{"O", "B-X", "I-X", "E-X", "S-X", "S-Z"}}, bilou),
            "B-X=1:B-X L-X=3:E-X O=0:O U-X=4:S-X U-Y=6:S-Y");
}

}  // namespace
}  // namespace mezzo::tasks
