#include "io/text/labelled_texts.h"

#include <gmock/gmock.h>

#include <random>
#include <set>
#include <string>
#include <vector>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// A file's content, and what reading it should give or say.
struct Case {
  std::string content;
  std::string expected;
};

class Reader : public testing::Test {
 protected:
  Records<LabelledText> load(std::string_view content, const TextColumns& chosen = {},
                             Labels labels = Labels::required, const TextColumns& like = {}) const {
    return read_labelled_texts(dir_.write("data", content), chosen, labels, like);
  }

  // "[text+pair=label]" for each record, or the error.
  std::string read(std::string_view content, const TextColumns& chosen = {},
                   Labels labels = Labels::required, const TextColumns& like = {}) const {
    std::string shown;
    try {
      for (const LabelledText& row : load(content, chosen, labels, like).rows) {
        shown += "[" + row.text + (row.text_pair ? "+" + *row.text_pair : "");
        shown += row.label.empty() ? "]" : "=" + row.label + "]";
      }
    } catch (const InputError& error) {
      return error.what();
    }
    return shown;
  }

  void expect_records(const std::vector<Case>& cases, Labels labels = Labels::required) const {
    for (const auto& [content, records] : cases) {
      EXPECT_EQ(read(content, {}, labels), records) << content;
    }
  }

  test::TempDir dir_;
  test::LogCapture log_;
};

TEST_F(Reader, ReadsEveryOrdinaryFormAlikeAndQuietly) {
  for (const char* content : {
           "text,label\n\"good, café\",1\nbad film,0\n",
           "text,label\n\"good, café\",1\nbad film,0",
           "\xEF\xBB\xBFtext,label\r\n\"good, café\",1\r\nbad film,0\r\n",
           "text,label\r\"good, café\",1\rbad film,0\r",
           "Text ;LABEL\ngood, café;1,0\nbad film;0,0\n",
           "label|sentence\n1.0|good, café\n0.00E+00|bad film\n",
           "text, label\n\"good, café\", \"1\"\n bad film , 0\n",
           "text,label,,\n\n\"good, café\",1,,\n  \n,,,\nbad film,0,,\n,,,\n",
           ",review,sentiment,note\n0,\"good, café\",1,\n1,bad film,0,seen\n",
           "good, café\t1\nbad film\t0\n",
           "1\tgood, café\t\n0\tbad film\t\n",
           "\"good, café\",1\nbad film,0\n",
           R"({"text": "good, caf\u00e9", "label": 1}

              {"label": "0", "text": "bad film"})",
           R"([{"text": "good, café", "label": 1.0}, {"text": "bad film", "label": 0, "x": [{}]}])",
           R"({"v": 2, "data": [{"Text": "good, café", "y": 1}, {"Text": "bad film", "y": 0}]})",
           R"([["good, café", 1], ["bad film", 0]])",
       }) {
    EXPECT_EQ(read(content), "[good, café=1][bad film=0]") << content;
  }
  EXPECT_THAT(log_.text(), IsEmpty());
}

TEST_F(Reader, WarnsOfWhatItLeavesOutOrGuesses) {
  const std::vector<Case> cases = {
      {"Reviews\n\ntext,label\ngood café,1\nbad film,0\n", "data:3: this line is the header"},
      {"From,shop\ntext,label\ngood café,1\nbad film,0\n", "data:2: this line is the header"},
      {"words,mood\ngood café,1\nbad film,0\n", "data:1: \"words,mood\" is taken for a header"},
      {"0,1\ngood café,1\nbad film,0\n", "data:1: \"0,1\" is taken for a header"},
      {"text,label\ngood café,1\ntext,label\nbad film,0\n", "data:3: this line repeats the header"},
      {"text,label\ngood caf\xE9,1\nbad film,0\n", "data:2: not UTF-8"},
  };
  for (const auto& [content, warning] : cases) {
    const test::LogCapture warnings;
    EXPECT_EQ(read(content), "[good café=1][bad film=0]") << content;
    EXPECT_THAT(warnings.text(), HasSubstr(warning));
  }
}

TEST_F(Reader, DecodesOtherEncodings) {
  std::string little;
  std::string big;
  for (const char16_t unit : u"text\tlabel\r\né 東 🙂\t1\r\n"s) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  for (const std::string& content : {"\xFF\xFE" + little, "\xFE\xFF" + big, little, big}) {
    EXPECT_EQ(read(content), "[é 東 🙂=1]");
  }
  EXPECT_THAT(read(little + 'x'), HasSubstr("data:3: the UTF-16 text is damaged"));
  EXPECT_EQ(read("text,label\n\x93\x80 5\x94 \x9F,1\n"), "[“€ 5” Ÿ=1]");
}

TEST_F(Reader, TellsQuotingFromQuotesInTheText) {
  expect_records({
      {"text,label\n\"a \"\"b\"\",\r\n\r\nc\",1\n", "[a \"b\",\n\nc=1]"},
      {"text,label\n5\" disk,1\n\"Up\" is good,0\n", R"([5" disk=1]["Up" is good=0])"},
      {"text,label\n\"open,1\n\"a, b\",0\n", "[\"open=1][a, b=0]"},
      {"\"never closed\t1\nplain one\t0\n", "[\"never closed=1][plain one=0]"},
      {"\"opens it\t1\nplain one\t0\nends it\"\t1\n", "[\"opens it=1][plain one=0][ends it\"=1]"},
      {"1\t\"opens it\n0\tends it\"\n", "[\"opens it=1][ends it\"=0]"},
      {"text\tlabel\n\"two\nlines\tand a tab\"\t1\n", "[two\nlines\tand a tab=1]"},
      {"text1\ttext2\tlabel\n\"a\tb\"\t1\nc\td\t0\n", "[\"a+b\"=1][c+d=0]"},
  });
  EXPECT_THAT(log_.text(), IsEmpty());

  EXPECT_EQ(read("text,label\n\"opens,1\nends\",0\nplain,1\n"), "[opens,1\nends=0][plain=1]");
  EXPECT_THAT(log_.text(), HasSubstr("data:2: a quote joins"));
}

TEST_F(Reader, ReadsBackWhateverCsvQuotingWrote) {
  constexpr std::string_view kAlphabet = "ab ,;|\t\n\"";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  for (int file = 0; file < 200; ++file) {
    std::string content = "text,label\n";
    std::string expected;
    for (int row = 0; row < 4; ++row) {
      content += '"';
      expected += '[';
      for (auto length = random() % 8; length > 0; --length) {
        const char c = kAlphabet[random() % kAlphabet.size()];
        content.append(c == '"' ? 2 : 1, c);
        expected += c;
      }
      content += "\",1\n";
      expected += "=1]";
    }
    ASSERT_EQ(read(content), expected) << content;
  }
}

TEST_F(Reader, KeepsTheLineOnWhichEachRecordStarts) {
  const auto lines = [&](std::string_view content) {
    std::vector<int64_t> starts;
    for (const LabelledText& row : load(content).rows) starts.push_back(row.line);
    return starts;
  };
  EXPECT_THAT(lines("text,label\n\"a\nb\",1\n\nc,0\n"), ElementsAre(2, 5));
  EXPECT_THAT(lines("[\n{\"text\": \"a\",\n\"label\": 1\n},\n{\"text\": \"c\", \"label\": 0}]"),
              ElementsAre(2, 5));
}

TEST_F(Reader, NamesTheLineAndTheCauseOfAnError) {
  const std::string record = "{\"text\": \"a\", \"label\": 1}\n";
  const std::vector<Case> cases = {
      {"text,label\na,1\nb, c,0\n", "data:3: expected 2 fields separated by ',' but found 3"},
      {"a a\t1\nb b\nc c\t0\n", "data:2: expected 2 fields separated by tabs but found 1"},
      {"no label\nb b\t1\nc c\t0\n", "data:1: expected 2 fields"},
      {"text,label\na,1\nb,\n", "data:3: the label (column \"label\") is empty"},
      {"text,label\néé,1\n\xE9,0\n", "data:3: this line is not UTF-8"},
      {record + "{\"text\": \"b\", \"label\": 0\n" + record, "data:2: not valid JSON"},
      {record + "\noops\n", "data:3: not valid JSON"},
      {record + R"({"text": "b"})", "data:2: column \"label\" is missing or null"},
      {record + R"({"text": ["b"], "label": 0})", "data:2: column \"text\" holds a list"},
      {record + R"({"text": "b", "text": "c"})", "data:2: the key \"text\" appears twice"},
      {record + "[1]", "data:2: this record is not a JSON object"},
      {record + std::string(1'000'000, '['), "data:2: over the limit of 64 levels of JSON"},
      {R"({"a": [{"text": "a"}], "b": [{"text": "b"}]})", R"(data: both "a" and "b" hold)"},
      {"text,label\n", "data has no records"},
      {"[]", "data has no records"},
      {" \n", "data is empty"},
      {"PK\x03\x04", "data is a zip archive or a spreadsheet"},
  };
  for (const auto& [content, error] : cases) EXPECT_THAT(read(content), HasSubstr(error));

  for (const auto& path : {dir_.path(), dir_.path() / "missing.csv"}) {
    EXPECT_THAT([&] { read_labelled_texts(path, {}, Labels::required); },
                ThrowsMessage<InputError>(HasSubstr(path.string())));
  }
}

TEST_F(Reader, FindsColumnsByNameOrContent) {
  expect_records({
      {"idx,sentence1,sentence2,label\n0,a,b,yes\n", "[a+b=yes]"},
      {"text,label,category,review\na,1,x,b\n", "[a=1]"},
      {"text,label\n,1\n", "[=1]"},
      {"who is it\tquestion\nit is me\tanswer\nis it\tquestion\n",
       "[who is it=question][it is me=answer][is it=question]"},
      {"很好\t1\n不好\t0\n", "[很好=1][不好=0]"},
      {"[deleted] post\tspam\na real post\tham\n", "[[deleted] post=spam][a real post=ham]"},
      {"text,label\na,007\nb,2E1\nc,1.50\nd,-1.0\n", "[a=007][b=2E1][c=1.50][d=-1]"},
  });
}

TEST_F(Reader, WarnsOfLabelsThatLookLikeMistakes) {
  EXPECT_EQ(read("text,label\na,pos\nb,Pos\n"), "[a=pos][b=Pos]");
  EXPECT_THAT(log_.text(), HasSubstr(R"(data:3: the labels "pos" and "Pos")"));
  EXPECT_EQ(read("text,label\na,1\nb,0\nc,NaN\n"), "[a=1][b=0][c=NaN]");
  EXPECT_THAT(log_.text(), HasSubstr("data:4: the label \"NaN\""));
}

TEST_F(Reader, ListsTheColumnsRatherThanGuess) {
  EXPECT_THAT(read("foo,bar,baz\na a,b b,1\nc c,d d,0\n"),
              AllOf(HasSubstr(R"(1 "foo", 2 "bar", 3 "baz")"), HasSubstr("--text_column_name")));
  EXPECT_THAT(read("one text\tanother text\na third\ta fourth\n"), HasSubstr("--text_column_name"));
  EXPECT_THAT(read("text,class,category\na,1,2\n"), HasSubstr("--label_column_name"));
  EXPECT_THAT(read("id,text\n1,a a\n2,b b\n"), HasSubstr("--label_column_name"));
}

TEST_F(Reader, ObeysColumnFlags) {
  const std::string content = "foo,bar,baz\na,b,c\n";
  EXPECT_EQ(read(content, {.text = "BAR", .label = "foo"}), "[b=a]");
  EXPECT_EQ(read(content, {.text = "3", .text_pair = "bar", .label = "1"}), "[c+b=a]");
  EXPECT_EQ(read("a a\t1\tx\nb b\t0\ty\n", {.text = "1", .label = "2"}), "[a a=1][b b=0]");
  EXPECT_THAT(read(content, {.text = "foo", .label = "4"}), HasSubstr("no column \"4\""));
  EXPECT_THAT(read(content, {.text = "foo", .label = "1"}), HasSubstr("given twice"));
}

TEST_F(Reader, NeedsNoLabelsToPredict) {
  expect_records(
      {
          {"text,label\na,\nb,?\n", "[a][b]"},
          {"id,text\n1,a\n2,\n", "[a][]"},
          {"good film\t1\nbad film\t0\n", "[good film][bad film]"},
          {"good film, 1\nbad film, 0\n", "[good film][bad film]"},
          {"text\nyes, good\n\"no, bad\"\n\"\"\n", "[yes, good][no, bad][]"},
          {"yes, it is good\nno, it is bad\n", "[yes, it is good][no, it is bad]"},
          {"\"opens it\nends it\"\n", "[\"opens it][ends it\"]"},
          {R"({"text": "a", "label": [1]})", "[a]"},
          {R"(["a", "b"])", "[a][b]"},
      },
      Labels::ignored);
  EXPECT_THAT(log_.text(), IsEmpty());

  for (const std::string title : {"Reviews\n\n", "Reviews\n\"\"\n", "# Reviews\n", "sep=,\n"}) {
    EXPECT_EQ(read(title + "text\na\n", {}, Labels::ignored), "[a]");
  }
  EXPECT_EQ(read("a\n\nb\n", {.label = "2"}, Labels::ignored), "[a][b]");
  EXPECT_THAT(log_.text(), HasSubstr("data:2: blank lines are left out"));
}

TEST_F(Reader, KeepsPlainLinesWhole) {
  expect_records(
      {
          {"good, honestly\nbad, sadly\nfine, though\n",
           "[good, honestly][bad, sadly][fine, though]"},
          {"it costs 1,000\n", "[it costs 1,000]"},
          {"it cost 1,000 euros\nhe has 2,500 cats\n", "[it cost 1,000 euros][he has 2,500 cats]"},
          {"good film ;)\n", "[good film ;)]"},
          {"good film\nbad film\n\nquestion\nanother\n",
           "[good film][bad film][question][another]"},
          {"text\na b\ntext\n", "[a b][text]"},
      },
      Labels::ignored);
}

TEST_F(Reader, TellsAHeaderFromARecordByTheLabels) {
  std::string rows;
  for (int i = 0; i < 20; ++i)
    rows += "film " + std::to_string(i) + (i % 2 == 0 ? ",neg\n" : ",pos\n");
  EXPECT_EQ(load("Customer Feedback,Mood\n" + rows).rows.size(), 20);
  EXPECT_EQ(load("message,type\n" + rows + "message,pos\n").rows.size(), 21);
  EXPECT_EQ(load("text,emotion\n" + rows + "text,emotion\n" + rows).rows.size(), 40);
  EXPECT_EQ(load("a film,neg\nb film,pos\nreview,topic\n" + rows).rows.size(), 23);
}

TEST_F(Reader, ListsTheColumnsThatItDoesNotRead) {
  EXPECT_THAT(load("id,question,text,label\n1,a,b,c\n").unread, ElementsAre("id", "question"));
}

TEST_F(Reader, ACommaIsDecimalInEveryLabelOrInNone) {
  EXPECT_EQ(read("text\tlabel\na\t1,0\nb\t0,1\n"), "[a=1,0][b=0,1]");
}

TEST_F(Reader, ReadsLaterFilesLikeTheTrainingFile) {
  const TextColumns names = load("foo,bar,baz\na,b,c\n", {.text = "BAR", .label = "3"}).columns;
  EXPECT_THAT(names, FieldsAre("bar", "", "baz"));
  EXPECT_EQ(read("baz,foo,bar\nc,a,b\n", {}, Labels::required, names), "[b=c]");
  EXPECT_EQ(read("bar\nb\n", {}, Labels::ignored, names), "[b]");
  EXPECT_EQ(read("text,label\nb,c\n", {}, Labels::required, names), "[b=c]");

  const TextColumns positions = load("1\tgood film\n0\tbad film\n").columns;
  EXPECT_THAT(positions, FieldsAre("2", "", "1"));
  EXPECT_EQ(read("pos\tgood\n", {}, Labels::required, positions), "[good=pos]");
  EXPECT_EQ(read("good film\t1\n", {}, Labels::required, positions), "[good film=1]");
  EXPECT_EQ(read("good film\n", {}, Labels::ignored, positions), "[good film]");

  const TextColumns pair{.text = "2", .text_pair = "3", .label = "1"};
  EXPECT_EQ(read("a a\tb b\n", {}, Labels::ignored, pair), "[a a+b b]");
  EXPECT_THAT(read("text,label\na,1\n", {}, Labels::required, pair), HasSubstr("used pairs"));
}

TEST_F(Reader, ReadsPublishedDataAsItLies) {
  struct DataSet {
    const char* name;
    size_t records;
    size_t classes;
  };
  for (const auto& [name, records, classes] : {DataSet{"sst2/train.tsv", 6920, 2},
                                               {"sst2/dev.tsv", 872, 2},
                                               {"banking77/train.csv", 10003, 77},
                                               {"banking77/test.csv", 3080, 77}}) {
    const auto path = test::real_data(name);
    if (!path) GTEST_SKIP() << name << " is not among the real data";
    const std::vector<LabelledText> rows = read_labelled_texts(*path, {}, Labels::required).rows;
    std::set<std::string> labels;
    for (const LabelledText& row : rows) labels.insert(row.label);
    EXPECT_EQ(rows.size(), records) << name;
    EXPECT_EQ(labels.size(), classes) << name;
  }
  EXPECT_THAT(log_.text(), IsEmpty());
}

}  // namespace
}  // namespace mezzo
