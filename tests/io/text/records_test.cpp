#include "mezzo/io/records.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "mezzo/core/errors.h"
#include "show_records.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

// `expected` is the records, or a part of the error. The log must hold `note`.
struct Case {
  std::string content;
  std::string expected;
  std::string note{};
};

void check(ShowFile reader, const std::vector<Case>& cases, const Request& request = {},
           std::string_view name = "data") {
  for (const auto& [content, expected, note] : cases) {
    SCOPED_TRACE(content);
    const TempDir dir;
    const LogCapture log;
    try {
      EXPECT_EQ(reader(dir.write(name, content), request), expected);
      EXPECT_THAT(log.text(), HasSubstr(note));
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr(expected));
    }
  }
}

const Request kPrediction{.labels = Labels::ignored};

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// The same file in other bytes. Its one letter beyond ASCII is "é".
std::vector<Case> encodings_of(const std::string& content, const std::string& records) {
  const std::string windows = replaced(content, "é", "\xE9");
  std::string utf16 = "\xFF\xFE";
  for (const char c : windows) utf16 += {c, '\0'};
  return {{content, records},
          {content.substr(0, content.size() - 1), records},
          {"\xEF\xBB\xBF" + replaced(content, "\n", "\r\n"), records},
          {replaced(content, "\n", "\r"), records},
          {"\n" + content + "\n \n", records},
          {utf16, records},
          {windows, "--encoding"}};
}

// One set of records as a table with '~' between its cells and '^' for a line break in one, and as
// JSON Lines.
struct Sample {
  ShowFile reader;
  std::string header;
  std::string rows;
  std::string json;
  std::string records;
  std::string extension{};
};

std::vector<Case> forms_of(const Sample& sample) {
  const auto& [reader, header, rows, json, records, extension] = sample;
  const auto separated_by = [](std::string_view separator, const std::string& cells) {
    return replaced(replaced(cells, "~", separator), "^", "\n");
  };
  const std::string table = header + rows;
  std::string upper = header;
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  std::vector<Case> cases = encodings_of(separated_by(",", table), records);
  for (const char* separator : {",", ";", "\t", "|"}) {
    for (Case form : std::vector<Case>{
             {table, records},
             {upper + rows, records},
             {rows, records},
             {"Export of May\n\n" + table, records, "the lines above it are left out"},
             {replaced(table, "\n", "~~\n") + "~~~\n\n", records},
         }) {
      form.content = separated_by(separator, form.content);
      cases.push_back(form);
    }
  }
  const std::string array = "[" + replaced(json, "}\n{", "},\n{") + "]";
  cases.insert(cases.end(), {{array, records}, {R"({"v": 1, "data": )" + array + "}", records}});
  std::ranges::copy(encodings_of(json + "\n", records), std::back_inserter(cases));
  return cases;
}

TEST(Records, EveryReaderTakesEveryOrdinaryForm) {
  const std::vector<Sample> samples = {
      {kScores, "text~score\n", "a 5\" café~1.5\n\"two,^lines\"~-2\n",
       R"({"text": "a 5\" café", "score": 1.5}
{"text": "two,\nlines", "score": "-2"})",
       "[a 5\" café=1.5][two,\nlines=-2]"},
      {kClassSets, "text~labels\n", "a 5\" café~\"1,2\"\n\"two,^lines\"~2.0\nno label~\n",
       R"({"text": "a 5\" café", "labels": [1, "2"]}
{"text": "two,\nlines", "labels": 2.0}
{"text": "no label", "labels": []})",
       "[a 5\" café=<1><2>][two,\nlines=<2>][no label=]"},
      {kDocumentClasses, "text~label\n", "\"a café^b c\"~1.0\nd 5\" e~0\n",
       R"({"text": ["a café", "b c"], "label": 1}
{"text": ["d 5\" e"], "label": 0})",
       "[<a café><b c>=1][<d 5\" e>=0]"},
      {kDocumentScores, "text~label\n", "\"a café^b c\"~0.5\nd e~2\n",
       R"({"text": ["a café", "b c"], "label": 0.5}
{"text": ["d e"], "label": 2})",
       "[<a café><b c>=0.5][<d e>=2]"},
      {kDocumentClassSets, "text~labels\n", "\"a café^b c\"~\"x,y\"\nd e~x\n",
       R"({"text": ["a café", "b c"], "labels": ["x", "y"]}
{"text": ["d e"], "labels": ["x"]})",
       "[<a café><b c>=<x><y>][<d e>=<x>]"},
      {kTags, "word~tag\n", "a~O\ncafé~B-x\n~\n5\"~O\n",
       R"({"tokens": ["a", "café"], "ner_tags": ["O", "B-x"]}
{"tokens": ["5\""], "ner_tags": ["O"]})",
       "[<a><café>=<O><B-x>][<5\">=<O>]"},
      {kTags, "tokens~ner_tags\n", "a café~0 1.0\n5\" b~0 0\n",
       R"({"tokens": ["a", "café"], "ner_tags": [0, 1.0]}
{"tokens": ["5\"", "b"], "ner_tags": ["0", 0]})",
       "[<a><café>=<0><1>][<5\"><b>=<0><0>]"},
      {kQueries, "query~passage~negative\n", "a café~b 5\" c~d e\nf g~\"h,^i j\"~\n",
       R"({"query": "a café", "positive_passages": [{"text": "b 5\" c"}], "negative_passages": ["d e"]}
{"query": "f g", "positive_passages": ["h,\ni j"]})",
       "[a café+<b 5\" c>-<d e>][f g+<h,\ni j>-]"},
      {kCorpus, "docid~title~text\n", "7~A b~a 5\" café\n8~~\"two,^lines of it\"\n",
       R"({"_id": 7, "title": "A b", "text": "a 5\" café"}
{"_id": "8", "text": "two,\nlines of it"})",
       "[7:A b/a 5\" café][8:two,\nlines of it]"},
      {kTranslations, "source~target\n", "a 5\" café~b c\nd e~\"f,^g h\"\n",
       R"({"translation": {"source": "a 5\" café", "target": "b c"}}
{"translation": {"target": ["f,\ng h"], "source": "d e"}})",
       "[a 5\" café=<b c>][d e=<f,\ng h>]"},
      {kPlain, "text~label\n", "a 5\" café~1\n\"two,^lines\"~0\n",
       R"({"text": "a 5\" café"}
{"text": "two,\nlines"})",
       "[a 5\" café][two,\nlines]", ".csv"},
  };
  for (const Sample& sample : samples) {
    check(sample.reader, forms_of(sample), {}, "data" + sample.extension);
  }
  check(kTags, encodings_of("a O\ncafé B-x\n\nb O\n", "[<a><café>=<O><B-x>][<b>=<O>]"));
  check(kPlain, encodings_of("a café\n\nb, c\n", "[a café][b, c]"));
  check(kToEmbed, encodings_of("a café\nb, c\n", "[a café][b, c]"));
}

TEST(Records, Scores) {
  const std::string header = "text;score\n";
  check(
      kScores,
      {
          {header + "a;1,5\nb;2,125\nc;-1E-2\n", "[a=1.5][b=2.125][c=-0.01]"},
          {"a b;1,5\nc d;0,25\n", "[a b=1.5][c d=0.25]"},
          {"Satz;Wert\na b;1,5\n", "[a b=1.5]"},
          {header + "a;3.800\nb;5\n", "[a=3.8][b=5]"},
          {header + "a;1,234.5\nb;2,000\n", "[a=1234.5][b=2000]"},
          {header + "a;1.234,5\nb;2.000\n", "[a=1234.5][b=2000]"},
          {header + "a;987\nb;1.234\n", R"(data:3: column "score" holds "1.234", whose)"},
          {header + "a;987\nb;1.234\nc;0.5\n", "[a=987][b=1.234][c=0.5]"},
          {header + "a;\u22121\u00A0234,5\n", "[a=-1234.5]"},
          {header + "a;1\nb;2\nTotal;3\n", "data:4: this row seems to sum up the others"},
          {header + "a;1\nb;2\naverage;4\n", "[a=1][b=2][average=4]"},
          {"news,2012,a cat sits down,a cat lies down,4.5\nweb,2013,a dog runs off,it rains all "
           "day,0.5\n",
           "--text_column_name 3 --text_pair_column_name 4 --label_column_name 5"},
          {"sentence1,sentence2,score\na,b,1\n", "[a+b=1]"},
          {header + "a;5\nb;1,234\n", R"(data:3: column "score" holds "1,234", whose separator)"},
          {header + "a;1,5\nb;1.234\n", R"(data:3: column "score" holds "1.234", whose)"},
          {header + "a;0.5\nb;1,234\n", R"(data:3: column "score" holds "1,234", whose)"},
          {header + "a;1\nb;NaN\n", R"(data:3: column "score" holds "NaN", which is not a finite)"},
          {header + "a;1e999\n", "not a finite number"},
          {header + "a;1,2,3\n", "not a finite number"},
          {header + "a;\n", R"(data:2: column "score" is empty)"},
          {"a b;1,5\nc; d;2,5\ne f;3,5\n", "data:2: expected 2 fields separated by ';'"},
      });
  check(kScores, {{header + "a;?\n", "[a=0]"}, {"a b;1,5\n", "[a b=0]"}}, kPrediction);
}

TEST(Records, ClassSets) {
  const std::string header = "text\tlabels\n";
  check(
      kClassSets,
      {
          {header + "a\tjoy, deep love,joy\nb\t\n", "[a=<joy><deep love>][b=]"},
          {header + "a\t['x, y', \"z\"]\nb\t[]\nc\t[x, z]\n", "[a=<x, y><z>][b=][c=<x><z>]"},
          {header + "a\t[3 4]\nb\t[1.0, 2]\n", "[a=<3><4>][b=<1><2>]"},
          {header + "a\t1,0\nb\t1\n", "[a=<1><0>][b=<1>]"},
          {"a b\t4,27\nc d\t3\ne f\t3\n", "[a b=<4><27>][c d=<3>][e f=<3>]"},
          {header + "a\tx\nb\tx;y\n", "[a=<x>][b=<x><y>]"},
          {header + "a\t4\nb\t4.27\n", "which may be one label or two"},
          {header + "a\t[0, 1, 1]\nb\t[0.0, 0, 0]\n", "[a=<1><2>][b=]", "a 0 or 1 for each class"},
          {header + "a\t[0, 1]\nb\t[1, 0]\n", "[a=<1>][b=<0>]", "a 0 or 1 for each class"},
          {header + "a\t[0, 1, 1]\nb\t[0, 1]\n", "data:3: the labels are lists of 0 and 1"},
          {header + "a\t1,0\nb\t2,0\n", R"(data:2: column "labels" holds "1,0", which may be)"},
          {header + "a\t['x', 'y]\n", "which is not a well-formed list"},
          {"text,toxic,rude\na,0,1\n", "[a=<rude>]"},
          {R"({"text": "a", "labels": null})", "data:1: column \"labels\" is missing or null"},
          {R"({"text": "a", "labels": [{}]})", "a list whose item 1 is not a text"},
          {R"({"text": ["a"], "labels": []})", "needs --hierarchical"},
      });
  check(kClasses, {{R"({"text": "a", "labels": [1]})", "need --task multi_label"}});
}

TEST(Records, Documents) {
  check(kDocumentClasses,
        {
            {R"({"text": [], "label": 1})", "[<>=1]"},
            {R"({"text": "a\nb\n \nc", "label": 1})", "[<a\nb><c>=1]"},
            {"text\tlabel\n['it\\'s', \"\\xe9\\n\" '\\ud83d\\ude42']\t1\n", "[<it's><é\n><🙂>=1]"},
            {"text\tlabel\n[deleted]\t1\n", "[<[deleted]>=1]"},
            {R"({"text": ["a", null], "label": 1})", "a list whose item 2 is not a text"},
            {"premise,hypothesis,label\na,b,1\n",
             "--text_column_name premise --text_pair_column_name none"},
        });
  check(kDocumentClassSets, {{R"({"text": ["a", "b"]})", "[<a><b>=]"}}, kPrediction);
}

TEST(Records, Conll) {
  const std::string two = "[<a><b>=<B-x><O>][<c>=<I-x>]";
  check(kTags,
        {
            {"-DOCSTART- -X- O\n\na NN B-x\nb  NN  O \n\n\n-DOCSTART- -X- O\nc NN I-x", two},
            {"a\tB-x\nb\tO\n\t\nc\tI-x\n", two},
            {"a\tB-x\nb O\n\u00A0\nc\tI-x\n", two},
            {"\"a\",\"B-x\"\n\"b\",\"O\"\n\"\",\"\"\n\"c\",\"I-x\"\n", two},
            {"Sentence #,Word,POS,Tag\nSentence: 1,a,N,B-x\n,b,N,O\nSentence: 2,c,N,I-x\n", two},
            {"sentence_id\twords\tlabels\n0\ta\tB-x\n\t\t\n0\tb\tO\n1\tc\tI-x\n", two},
            {"# id = 1\na B-x\nb O\n\n# the second one\nc I-x\n", two},
            {"Wort Etikett\na B-x\nb O\n\nc I-x\n",
             "data:1: cannot tell whether this line is a header"},
            {"# O\n\u00A0 O\n\" O\n, O\n", "[<#><\u00A0><\"><,>=<O><O><O><O>]"},
            {"\"\tO\nNew York\tB-x\n\"\"\tO\n \tO\n", R"([<"><New York><""><>=<O><B-x><O><O>])"},
            {"\"\"\"\"\tO\na\tO\n", "[<\"><a>=<O><O>]"},
            {"\"5\"\"\"\tO\n", "[<5\">=<O>]"},
            {"word,tag\n,O\n,O\n", "column word is empty in every record"},
            {"a;1,0\nb;0,0\n", "[<a><b>=<1><0>]"},
            {"a O\nb\nc O\n", "data:2: expected 2 columns, as on the other lines, but found 1"},
            {"a\nb O\nc B-x\n", "data:1: expected 2 columns"},
            {"a O\nNew York B-x\nc O\n", "data:2: expected 2 columns"},
            {"a\tO\nNew York\nc\tO\n", "data:2: expected 2 columns"},
            {"7\ta\tO\n7\tb\tB-x\n", "Pass --text_column_name 2 --label_column_name 3"},
            {replaced(std::string(2001, '~'), "~", "a O\n"), "no blank line ends a sentence"},
            {"a\nb\n", "cannot tell which column holds the tags"},
            {"-DOCSTART- O\n", "data has no records"},
        });
  check(kTags, {{"1 a B-x _\n2 b O _\n", "[<a><b>=<B-x><O>]"}}, {.chosen = {"2", "", "3"}});
  check(kTags, {{"a B-x\n", "[<a>=<B-x>]"}}, {.chosen = {"tokens", "", "ner_tags"}});
}

TEST(Records, ConllFindsItsTagsInAnyColumn) {
  const std::string sentence = "[<a><b>=<B-x><O>]";
  check(kTags, {
                   {"# sent_id = 4\n1\ta\tB-x\t-\tann\n2\tb\tO\t-\t-\n", sentence},
                   {"#sent_id=4\n#text=a b\n1\ta\tB-x\n2\tb\tO\n", sentence},
                   {"B-x\ta\nO\tb\n", sentence},
                   {"doc_a a B-x\ndoc_a b O\n", "Pass --text_column_name 2 --label_column_name 3"},
                   {"0 a B-x\n1 b O\n", sentence},
                   {"a B-x 0.9\nb O 0.8\n", sentence},
                   {"a NN B-NP B-x\nb VB B-VP O\n", sentence},
                   {"a B-x B-NP\nb O O\n", sentence},
                   {"n,token,bio,by\n1,a,B-x,ann\n2,b,O,ann\n", sentence},
                   {"1\ta\tB-x\tO\n2\tb\tO\tB-y\n",
                    "also be in column 4. Pass --text_column_name 2 --label_column_name 3"},
                   {"a B-x O\nb O B-x\n", "cannot tell which column holds the tags"},
                   {"a NN sing\nb VB past\n", "cannot tell which column holds the tags"},
               });
  check(kTags, {{"1 a B-x - -\n2 b O - -\n", "[<a><b>=]"}}, kPrediction);
  check(kTags, {{"a B-x\nb O\n", "[<a><b>=]"}},
        {.labels = Labels::ignored, .like = {"2", "", "3"}});
  check(kTags, {{"Wort Etikett\na B-x\nb O\n", sentence}}, {.chosen = {"Wort", "", "Etikett"}});
}

TEST(Records, ConllULeavesOutRangesAndEmptyNodes) {
  const std::string content = replaced(
      "# newdoc\n# sent_id = s1\n1-2~im~_~_~_~_~_~_~_~_\n1~in~in~ADP~APPR~_~3~case~_~_\n"
      "2~dem~der~DET~ART~_~3~det~_~_\n2.1~ist~sein~AUX~_~_~_~_~3:cop~_\n3~Haus~Haus~NOUN~NN~_~0~"
      "root~_~_\n",
      "~", "\t");
  check(kTags, {{content, "Pass --text_column_name 2 --label_column_name 4"}});
  check(kTags, {{content, "[<in><dem><Haus>=<ADP><DET><NOUN>]"}}, {.chosen = {"2", "", "4"}});
  check(kTags, {{content + "\n" + content, "[<in><dem><Haus>=][<in><dem><Haus>=]"}}, kPrediction);
  check(kTags, {{"2-3 O\n1.5 B-x\n", "[<2-3><1.5>=<O><B-x>]"}});
  const TempDir dir;
  EXPECT_EQ(read_tagged_sentences(dir.write("a", content), {"2", "", "4"}).ids.at(0).text, "s1");
}

TEST(Records, TaggedSentences) {
  check(kTags, {
                   {"id,tokens,pos_tags,ner_tags\n0,\"['a' ','\n 'b']\",[7 7 7],[1 0 0]\n",
                    "[<a><,><b>=<1><0><0>]"},
                   {R"({"tokens": [], "ner_tags": []})", "[=]"},
                   {R"({"tokens": ["a", "b"], "tags": [0]})",
                    "data:1: column \"tags\" holds 1 tags for 2"},
                   {R"({"tokens": ["a"], "ner_tags": [""]})", "holds an empty tag"},
                   {R"({"tokens": ["a"], "x": [0], "y": [0]})", R"(1 "tokens", 2 "x", 3 "y")"},
               });
  const std::string two = "[<a><b>=][<c><d>=]";
  check(kTags,
        {
            {"a\nb\n\nc\nd\n", two},
            {"a O\nb\n\nc B-x\nd O\n", two},
            {"a NN\nb VB\n\nc NN\nd .\n", two},
            {"a\t?\nb\t?\n\nc\t?\nd\t?\n", two},
            {"tokens\na\nb\n\nc\nd\n", "cannot tell whether this line is a header"},
            {"a b\nc d\n", two},
            {"id,tokens\n1,a b\n2,c d\n", two},
            {"{\"tokens\": [\"a\", \"b\"]}\n{\"tokens\": [\"c\", \"d\"], \"ner_tags\": 1}", two},
            {"Yes, at IBM\n", "[<Yes,><at><IBM>=]"},
        },
        kPrediction);
}

TEST(Records, Retrieval) {
  const std::string tevatron =
      R"({"query_id": 1, "query": "q", "negative_passages": [{"docid": 8, "title": "", "text": "n"}],
          "positive_passages": [{"docid": "7", "title": "T", "text": "p"}, "r"]})";
  check(
      kQueries,
      {
          {tevatron, "[q+<7:T/p><r>-<8:n>]"},
          {"anchor,positive,negative_1,negative_2\nq,p,m,n\n", "[q+<p>-<m><n>]"},
          {"id,query,docid,title,text,label\n1,q,7,T,p,1\n", "[q+<7:T/p>-]"},
          {"query,passage,label\nq,p,1\nq,n,0\n",
           "data:3: column \"label\" marks the passage as not"},
          {"q q\tp p\t1\nq q\tn n\t0\n", "data:2: column \"3\" marks the passage"},
          {"q1\tq q\tp p\nq2\tr r\ts s\n", "[q q+<p p>-][r r+<s s>-]"},
          {R"({"query": "q", "answers": ["at the old mill"], "positive_ctxs": ["p"]})", "[q+<p>-]"},
          {R"({"ask": "who is it", "tell": "it is me"})",
           "--text_column_name ask --text_pair_column_name tell"},
          {R"({"query_id": "q1", "query": "q q", "positive_document_ids": ["x"]})",
           "holds ids and not passages"},
          {R"({"query": "q q", "positive": ["d7"]})", "holds ids and not passages"},
          {R"({"query": "q q", "pos": ["p p"], "neg": [12]})", R"(column "neg" holds ids)"},
          {"3\t41\t59\n2\t65\t35\n", "holds ids and not passages"},
          {R"({"query": "q", "positive_passages": []})", "holds no passage"},
          {R"({"query": "q", "positive_passages": [{"docid": 7}]})", "neither a text nor"},
          {"query\tpositives\nq\t[{'text': 'p'}]\n", "save the file as JSON Lines"},
      });
  check(kQueries, {{R"({"query": "q q", "gold_ids": ["Giant panda"]})", "holds ids and not"}},
        {.chosen = {"query", "gold_ids"}});
  check(kCorpus, {
                     {"0\ta b\n1.0\tc d\n", "[0:a b][1:c d]"},
                     {"a, b\nc d\n", "[a, b][c d]"},
                     {"id,text\n7,a\n7,b\n", "data:3: the id \"7\" is on line 2 too"},
                     {"id,text\n7,a\n,b\n", "data:3: this passage has no id"},
                     {"7\ta b\tc d\n", "cannot tell which columns make up a passage"},
                     {"id,heading,text\n7,what it is for,a b\n", "remove any other prose"},
                     {"_id,title,text,authors\n7,T,a b,Ann Lee and Bo Wu\n", "[7:T/a b]",
                      "a passage is its title and text alone"},
                 });
  check(kToEmbed, {
                      {tevatron, "queries[1:q]"},
                      {"q q\tp p\n", "cannot tell which column holds the text"},
                      {R"({"docid": 7, "title": "T", "text": "p"})", "passages[7:T/p]"},
                      {"passage\np, r\n", "[passage][p, r]"},
                      {R"({"_id": 7, "text": "q"})", "[7:q]"},
                  });
  check(kToEmbed, {{"ask\nq\n", "queries[q]"}, {"tell\np\n", "passages[p]"}},
        {.like = {"ask", "tell"}}, "data.csv");
  check(kToEmbed, {{"q q\tp p\n", "queries[q q]"}}, {.like = {"1", "2"}});
}

TEST(Records, Translations) {
  const std::string nested = R"({"id": 1, "translation": {"de": "c d", "en": "a b"}})";
  check(kTranslations,
        {
            {nested, "other way round. Pass --source_lang de --target_lang en"},
            {"de\ten\nc d\ta b\n", R"(1 "de", 2 "en")"},
            {"go to bed\tva au lit\tfree to use, as its two authors say\n",
             "leave out column 3. Pass --source_lang 1 --target_lang 2"},
            {R"({"com": "a", "sim": ["b", "c"]})", "[a=<b><c>]"},
            {R"({"source": "a", "target": "[\"b\"]"})", R"([a=<["b"]>])"},
            {"source\treferences\na\t['b', 'c']\n", "[a=<b><c>]"},
            {"source\ttarget\na\t['b', 'c']\n", "may be references or the very text"},
            {R"({"instruction": "put it more simply", "input": "a", "output": "b"})",
             "the prose in column instruction would be left out"},
            {R"({"source": "a", "target": []})", "data:1: column \"target\" holds no reference"},
        });
  const TextColumns languages{.text = "en", .label = "de"};
  check(kTranslations, {{nested, "[a b=<c d>]"}, {"de,en\nc d,a b\n", "[a b=<c d>]"}}, {languages});
  check(kTranslations, {{"c d\ta b\n", "[a b=<c d>]"}}, {{.text = "2"}});
  check(kTranslations, {{"a, b\nc\n", "[a, b=][c=]"}, {R"({"translation": {"en": "a"}})", "[a=]"}},
        {languages, Labels::ignored});
}

TEST(Records, ProseIsNoTable) {
  check(kPlain, {
                    {"a,b\nc,d\n", "[a,b][c,d]"},
                    {"a\tb\n\tc\n\"d\"\n", "[a\tb][c][\"d\"]"},
                    {"Text, mostly\nand sound, too\n", "[Text, mostly][and sound, too]"},
                    {"[1] a b\n", "[[1] a b]"},
                    {"id\ttext\n1\ta, b\n", "[a, b]"},
                    {"text\n\"a, b\"\n", "[text][\"a, b\"]"},
                    {R"({"text": ["a", "b"]})", "[a][b]"},
                    {" \n", "data is empty"},
                });
  check(kPlain, {{"a b\tx\t1\n", "[a b]"}}, {.chosen = {"1"}});
}

TEST(Records, GiveTheirLinesAndColumns) {
  const TempDir dir;
  const auto conll = read_tagged_sentences(dir.write("a", "a N O\n\n\nb N O\nc N O\n"));
  EXPECT_EQ(conll.rows.back().line, 4);
  EXPECT_THAT(conll.unread, ElementsAre("2"));
  check(kTags, {{"a N V B-x\n", "[<a>=<B-x>]"}}, {.like = conll.columns});

  const auto queries = read_queries(dir.write("b", "x,y,z\n\np,n,q\n"), {"z", "1"});
  EXPECT_EQ(queries.rows.front().line, 3);
  EXPECT_THAT(queries.columns, FieldsAre("z", "x", ""));
  check(kQueries, {{"z,x\nq,p\n", "[q+<p>-]"}}, {.like = queries.columns});

  EXPECT_EQ(read_plain_texts(dir.write("c", "a\n\nb\n")).rows.back().line, 3);
}

// The counts are those of the sets' own descriptions.
TEST(Records, ReadsPublishedDataAsItLies) {
  const std::optional<Path> data = real_data("SOURCES.md");
  if (!data) GTEST_SKIP() << "there is no real data";
  const auto file = [&](const char* name) { return data->parent_path() / name; };

  const auto emotions = read_multi_labelled_texts(file("goemotions/train.tsv"), {"1", "", "2"});
  std::set<std::string> classes;
  for (const auto& row : emotions.rows) classes.insert(row.label.begin(), row.label.end());
  EXPECT_EQ(emotions.rows.size(), 10000);
  EXPECT_EQ(classes.size(), 28);
  EXPECT_EQ(
      read_multi_labelled_texts(file("goemotions/dev.tsv"), {}, Labels::required, emotions.columns)
          .rows.size(),
      5426);
  EXPECT_EQ(read_multi_labelled_documents(file("terms/train.jsonl")).rows.size(), 1714);
  EXPECT_EQ(read_multi_labelled_documents(file("terms/dev.jsonl")).rows.size(), 482);
  EXPECT_EQ(read_tagged_sentences(file("wnut17/wnut17train.conll")).rows.size(), 3394);
  EXPECT_EQ(read_tagged_sentences(file("wnut17/emerging.dev.conll")).rows.size(), 1009);
  EXPECT_EQ(read_tagged_sentences(file("wnut17/emerging.test.annotated")).rows.size(), 1287);
  EXPECT_EQ(read_queries(file("scifact/train.jsonl")).rows.size(), 809);
  EXPECT_EQ(read_queries(file("scifact/dev.jsonl")).rows.size(), 300);
  EXPECT_EQ(read_corpus(file("scifact/corpus.jsonl")).size(), 1367);
  EXPECT_EQ(read_translations(file("asset/train.json")).rows.size(), 2000);
  EXPECT_EQ(read_translations(file("asset/dev.jsonl")).rows.back().targets.size(), 10);
  EXPECT_EQ(read_plain_texts(file("wikitext2/valid.txt")).rows.size(), 2461);  // Not blank.
}

}  // namespace
}  // namespace mezzo::test
