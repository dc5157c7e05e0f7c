#include <gmock/gmock.h>

#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "mezzo/core/errors.h"
#include "mezzo/io/records.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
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
    DataFile file(dir_.write(name_, content), encoding_);
    file.header = header_;
    return read_labelled_texts(file, chosen, labels, like);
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

  std::string name_ = "data";
  std::string encoding_;
  std::optional<bool> header_;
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
           "Unnamed: 0,review,y\n0,\"good, café\",1\n1,bad film,0\n",
           "words,mood\n\"good, café\",1\nbad film,0\n",
           "0,1\n\"good, café\",1\nbad film,0\n",
           "text,label\n\"good, café\",1\ntext,label\nbad film,0\n",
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

TEST_F(Reader, SaysThatItLeavesATitleOut) {
  EXPECT_EQ(read("Reviews\n\ntext,label\na b,1\n"), "[a b=1]");
  EXPECT_THAT(log_.text(), HasSubstr("data:3: this is the header"));
  EXPECT_EQ(read("From,shop\ntext,label\na b,1\n"), "[a b=1]");
}

TEST_F(Reader, FollowsAByteOrderMark) {
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char16_t unit : u"text\tlabel\r\né 東 🙂\t1\r\n"s) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  EXPECT_EQ(read(little), "[é 東 🙂=1]");
  EXPECT_THAT(read(little + 'x'), HasSubstr("data:3: this line is not UTF-16LE"));
  encoding_ = "koi8-r";
  EXPECT_EQ(read(big), "[é 東 🙂=1]");
}

TEST_F(Reader, ReadsAnotherEncodingOnlyByName) {
  struct Encoded {
    std::string encoding;
    std::string content;
    std::string records;
    std::string line;
  };
  for (const auto& [encoding, content, records, line] : std::vector<Encoded>{
           {"windows-1251", "text,label\nok,\xF1\xEE\xED\n", "[ok=сон]", "2"},
           {"windows-1252", "text,label\ra,1\r\x93\x80 5\x94,0\r", "[a=1][“€ 5”=0]", "3"},
           {"latin-1", "text,label\n\xA3 5,1\n", "[£ 5=1]", "2"},
           {"utf_16_le", "\x34\x04 \0a\0,\0001\0\n\0"s, "[д a=1]", "1"},
           {"shift_jis", "text,label\n\x93\x8C\x95\x5C,1\n", "[東表=1]", "2"},
           {"windows-1258", "label,text\n1,\xE0 a", "[à a=1]", "2"},
           // All of these bytes are UTF-8 too.
           {"utf-16le", "\x34\x04 \0a\0,\0001\0\n\0"s, "[д a=1]", "1"},
       }) {
    encoding_ = "";
    EXPECT_THAT(read(content), AllOf(HasSubstr("data:" + line + ": this line is not UTF-8"),
                                     HasSubstr("--encoding")));
    encoding_ = encoding;
    EXPECT_EQ(read(content), records);
  }
  encoding_ = "runes";
  EXPECT_THAT(read("a b,1\n"), HasSubstr(R"(--encoding "runes" is not a name)"));
}

TEST_F(Reader, HasOneQuotingRuleForAWholeFile) {
  expect_records({
      {"text,label\n\"a \"\"b\"\",\r\n\r\nc\",1\n", "[a \"b\",\n\nc=1]"},
      {"text,label\n5\" disk,1\n\"a, b\",0\n", R"([5" disk=1][a, b=0])"},
      {"text\tlabel\n\"two\nlines\tand a tab\"\t1\n", "[two\nlines\tand a tab=1]"},
      {"\"a b\"\t1\n\"c \"\"d\"\"\"\t0\n", R"([a b=1][c "d"=0])"},
      // One quote that no quoting would leave shows that none of them is quoting.
      {"\"Stop.\"\t1\n\"Go,\" I said\t0\n", R"(["Stop."=1]["Go," I said=0])"},
      {"\"Stop.\"\t1\nthe \"go\" sign\t0\n", R"(["Stop."=1][the "go" sign=0])"},
      {"text,label\n\"Stop.\",1\n\"Up\" is good,0\n", R"(["Stop."=1]["Up" is good=0])"},
      {"\"never closed\t1\nplain one\t0\n", "[\"never closed=1][plain one=0]"},
      {"\"opens it\t1\nplain one\t0\nends it\"\t1\n", "[\"opens it=1][plain one=0][ends it\"=1]"},
      {"1\t\"opens it\n0\tends it\"\n", "[\"opens it=1][ends it\"=0]"},
      {"text1\ttext2\tlabel\n\"a\tb\"\t1\nc\td\t0\n", "[\"a+b\"=1][c+d=0]"},
  });
  for (const char* content : {"text,label\n\"open,1\n\"a, b\",0\n",
                              "\"text\",\"label\"\n\"a \"b\" c\",\"1\"\n\"d\",\"0\"\n"}) {
    EXPECT_THAT(read(content), HasSubstr("data:2: a quote opens a cell but does not close it"));
  }
}

TEST_F(Reader, CountsTheRecordsThatSpanLines) {
  EXPECT_EQ(read("text,label\nplain,1\n\"opens,1\nends\",0\n"), "[plain=1][opens,1\nends=0]");
  EXPECT_THAT(log_.text(), HasSubstr("data:3: 1 record spans several lines"));
}

TEST_F(Reader, TakesUnnamedColumnsForColumns) {
  const std::string rows = "ok,at the door,,\nad,win now, or never,\nok,on my way,,\nad,buy it,,\n";
  const std::string records = "[at the door=ok][win now=ad][on my way=ok][buy it=ad]";
  EXPECT_EQ(read("X1,X2,,\n" + rows), records);
  EXPECT_EQ(read("kind,sms,,\n" + rows, {.text = "sms", .label = "kind"}), records);
  EXPECT_THAT(load("label,text,,\n" + rows).unread, ElementsAre("3"));
  // Here the comma has pushed the label out of its column.
  EXPECT_THAT(read("text,label,\na,1,\nb, c,1\n"), HasSubstr("data:3: expected 2 fields"));
}

TEST_F(Reader, KeepsTheIdOfEachRecord) {
  EXPECT_THAT(load("ID,text,label\n007,a,1\n,b,0\n").ids,
              ElementsAre(FieldsAre("007", false), FieldsAre("", false)));
  EXPECT_THAT(
      load(R"([{"idx": 7, "text": "a", "label": 1}, {"idx": "8", "text": "b", "label": 0}])").ids,
      ElementsAre(FieldsAre("7", true), FieldsAre("8", false)));
  EXPECT_THAT(load("text,label\na,1\n").ids, IsEmpty());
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
      {"text,label\n,1\n,0\n", "data:2: column text is empty in every record"},
      {"text,label\néé,1\n\xE9,0\n", "data:3: this line is not UTF-8"},
      {record + "{\"text\": \"b\", \"label\": 0\n" + record, "data:2: not valid JSON"},
      {record + "\noops\n", "data:3: not valid JSON"},
      {record + R"({"label": 0})", "data:2: column \"text\" is missing or null"},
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

TEST_F(Reader, OneErrorGivesEveryFlag) {
  const std::string pairs =
      "the sun is out,it is a fine day,1\nthe sun is out,rain falls on us,0\n";
  const std::string flags = "--text_column_name 1 --text_pair_column_name 2 --label_column_name 3";
  const std::vector<Case> cases = {
      {pairs, "Pass " + flags},
      {"a b,c,d\n" + pairs,
       "--header False " + flags +
           " and for a header, --header True "
           "--text_column_name 1 --text_pair_column_name c --label_column_name d"},
      {"a b\t1\tx7\nc d\t0\ty8\n", "Pass --text_column_name 1 --label_column_name 2"},
      {"text,class,category\na,1,2\n",
       "also be in column category. Pass --text_column_name text --label_column_name class"},
      {"id,text\n1,a a\n2,b b\n", "Pass --text_column_name text --label_column_name COLUMN"},
  };
  for (const auto& [content, advice] : cases) EXPECT_THAT(read(content), EndsWith(advice));
  EXPECT_THAT(read("foo,bar,baz\n" + pairs),
              AllOf(HasSubstr("data:2: cannot tell"), HasSubstr(R"(1 "foo", 2 "bar", 3 "baz")")));
  EXPECT_THAT(read(pairs, {.text = "1"}), EndsWith(flags));
  EXPECT_THAT(read(pairs, {.text = "1", .label = "3"}), EndsWith(flags));
  EXPECT_EQ(read(pairs, {"1", "2", "3"}),
            "[the sun is out+it is a fine day=1][the sun is out+rain falls on us=0]");
}

TEST_F(Reader, LeavesProseOutOnlyWhenToldTo) {
  const std::string titled = "title,text,label\nnot for me,too slow,0\nwell worth it,so good,1\n";
  const std::string texts = "[too slow=0][so good=1]";
  for (const std::string& content : {
           titled,
           "text,背景,label\n很好,昨天我们一起去看了电影,1\n不好,今天他们一起去吃了晚饭,0\n"s,
           R"({"text": "a", "context": "one more text", "label": 1})"s,
       }) {
    EXPECT_THAT(read(content),
                AllOf(HasSubstr("would be left out"), HasSubstr("--text_pair_column_name")));
    EXPECT_THAT(read(content, {}, Labels::ignored), HasSubstr("would be left out"));
  }
  EXPECT_THAT(read("text1,text2,label\na,b,1\n", {.text = "text1"}),
              HasSubstr("--text_pair_column_name text2"));
  EXPECT_THAT(read(titled, {}, Labels::ignored, {"text", "", "label"}),
              EndsWith("Pass --text_column_name text --text_pair_column_name none"));
  EXPECT_EQ(read(titled, {.text_pair = "none"}), texts);
  EXPECT_EQ(read(titled, {}, Labels::required, load(titled, {.text_pair = "none"}).columns), texts);
  EXPECT_EQ(read("text1,text2,label\na,b,1\n", {.text_pair = "none"}), "[a=1]");
  EXPECT_THAT(read("a short one\tand a longer one\nmore of it\tand more of that\n", {},
                   Labels::ignored, {"1", "", "2"}),
              HasSubstr("would be left out"));

  // None of these is prose.
  EXPECT_EQ(
      read("text,label,label_text,date,by,shop\n"
           "it is too slow for me,0,not so good,3 May 2020 10:00,Ann Lee,the corner shop\n"
           "it is as good as new,1,very good indeed,4 May 2020 11:00,Bo Wu,the corner shop\n"),
      "[it is too slow for me=0][it is as good as new=1]");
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
  name_ = "data.csv";
  expect_records(
      {
          {"text,label\na,\nb,?\n", "[a][b]"},
          {"id,text\n1,a\n2,\n", "[a][]"},
          {"good film\t1\nbad film\t0\n", "[good film][bad film]"},
          {"good film, 1\nbad film, 0\n", "[good film][bad film]"},
          {"text\nyes, good\n\"no, bad\"\n\"\"\n", "[yes, good][no, bad][]"},
          {"a1,good film\nb2,bad film\n", "[good film][bad film]"},
          {"yes, it is good\nno, it is bad\n", "[yes, it is good][no, it is bad]"},
          {R"({"text": "a", "label": [1]})", "[a]"},
          {R"(["a", "b"])", "[a][b]"},
      },
      Labels::ignored);
  EXPECT_THAT(log_.text(), IsEmpty());

  for (const std::string title : {"Reviews\n\n", "Reviews\n\"\"\n", "# Reviews\n", "sep=,\n"}) {
    EXPECT_EQ(read(title + "text\na\n", {}, Labels::ignored), "[a]");
  }
  EXPECT_EQ(read("a\n\nb\n", {.label = "2"}, Labels::ignored), "[a][b]");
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
          {"review\nlong, but good\nshort, but good\n",
           "[review][long, but good][short, but good]"},
          {"text\n\"a b\"\n", "[text][\"a b\"]"},
          {"\"opens it\nends it\"\n", "[\"opens it][ends it\"]"},
          {"met in May, 2019\nleft in June, 2020\n", "[met in May, 2019][left in June, 2020]"},
          {"a b\nquestion, comment\nc d\n", "[a b][question, comment][c d]"},
          {"good film,really\nbad film,sadly\n", "[good film,really][bad film,sadly]"},
          {"Oslo,Norway is cold\nRome,Italy is old\n", "[Oslo,Norway is cold][Rome,Italy is old]"},
          // These are tables all the same.
          {"good film,1\nbad film,0\n", "[good film][bad film]"},
          {"a b,pos\nc d,neg\ne f,pos\ng h,neg\n", "[a b][c d][e f][g h]"},
          {"i feel low;sad\ni feel fine;glad\n", "[i feel low][i feel fine]"},
          {"id,text\n1,a b\n", "[a b]"},
      },
      Labels::ignored);
  EXPECT_EQ(read("review\na, b\n", {.text = "review"}, Labels::ignored), "[a, b]");
  EXPECT_EQ(read("review\na b\n", {}, Labels::ignored, {.text = "review"}), "[review][a b]");
}

TEST_F(Reader, TellsAHeaderFromARecordByTheLabels) {
  std::string rows;
  for (int i = 0; i < 20; ++i)
    rows += "film " + std::to_string(i) + (i % 2 == 0 ? ",neg\n" : ",pos\n");
  EXPECT_EQ(load("message,type\n" + rows + "message,pos\n").rows.size(), 21);
  EXPECT_EQ(load("text,emotion\n" + rows + "text,emotion\n" + rows).rows.size(), 40);
  EXPECT_EQ(load("a film,neg\nb film,pos\nreview,topic\n" + rows).rows.size(), 23);

  for (const std::string first :
       {"Customer Feedback,Mood\n", "wow,rare\n", "who is it,question\n"}) {
    header_.reset();
    EXPECT_THAT(read(first + rows), HasSubstr("data:1: cannot tell whether this line is a header"));
    header_ = true;
    EXPECT_EQ(load(first + rows, {"1", "", "2"}).rows.size(), 20);
    header_ = false;
    EXPECT_EQ(load(first + rows).rows.size(), 21);
  }
}

TEST_F(Reader, DoubtsAnUnknownHeaderAboveSingleWordsOrFewRows) {
  std::string words;
  std::string phrases;
  for (char c = 'a'; c < 'i'; ++c) {
    const std::string label = c % 2 == 0 ? ",north\n" : ",south\n";
    words += std::string(3, c) + label;
    phrases += std::string(3, c) + " is here" + label;
  }
  for (const std::string& content :
       {"town,region\n" + words, "What they said,Which team\n" + phrases}) {
    EXPECT_THAT(read(content), HasSubstr("data:1: cannot tell whether this line is a header"));
  }
  EXPECT_EQ(load(words).rows.size(), 8);
}

TEST_F(Reader, KnowsAHeaderInOtherLanguages) {
  for (const std::string header : {"Satz;Klasse", "Texto;Tipo", "Текст;Оценка", "评论;标签"}) {
    EXPECT_EQ(read(header + "\na good film;up\na bad film;down\n"),
              "[a good film=up][a bad film=down]");
  }
}

TEST_F(Reader, TakesAParseForNoProse) {
  EXPECT_EQ(read("gold_label\tsentence1_parse\tsentence1\tsentence2\n"
                 "neutral\t( ( a dog ) runs )\ta dog runs\tit is late\n"),
            "[a dog runs+it is late=neutral]");
}

TEST_F(Reader, KeepsTheSpellingOfDecimalCodes) {
  EXPECT_EQ(read("text,label\na,250.0\nb,250.00\nc,250.1\n"), "[a=250.0][b=250.00][c=250.1]");
  EXPECT_EQ(read("text,label\na,4.0\nb,4\nc,3.5\n"), "[a=4][b=4][c=3.5]");
  EXPECT_EQ(read("text,label\na,1.0\nb,1.00\nc,-1.0\n"), "[a=1][b=1][c=-1]");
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
  EXPECT_EQ(read("id,bar\n1,b\n", {}, Labels::ignored, names), "[b]");
  EXPECT_EQ(read("text,label\nb,c\n", {}, Labels::required, names), "[b=c]");

  const TextColumns positions = load("1\tgood film\n0\tbad film\n").columns;
  EXPECT_THAT(positions, FieldsAre("2", "", "1"));
  EXPECT_EQ(read("pos\tgood\n", {}, Labels::required, positions), "[good=pos]");
  EXPECT_EQ(read("good film\t1\n", {}, Labels::required, positions), "[good film=1]");
  EXPECT_EQ(read("good film\n", {}, Labels::ignored, positions), "[good film]");

  const TextColumns pair{.text = "2", .text_pair = "3", .label = "1"};
  EXPECT_EQ(read("a a\tb b\n", {}, Labels::ignored, pair), "[a a+b b]");
  EXPECT_THAT(read("text,label\na,1\n", {}, Labels::required, pair),
              HasSubstr("holds the second text"));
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
}

}  // namespace
}  // namespace mezzo
