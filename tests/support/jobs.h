#pragma once

#include <ostream>
#include <vector>

namespace mezzo::test {

// A task with a file that it can train on, be scored on and predict. Each letter is a token.
struct Job {
  const char* name;
  const char* model;
  const char* flags;
  const char* file;
  const char* content;
};

inline void PrintTo(const Job& job, std::ostream* out) {
  *out << job.name;
}

inline std::vector<Job> jobs() {
  constexpr const char* kClasses = "text,label\na b c,x\nd,y\ne f,x\ng h i j,y\n";
  return {
      {"classification", "funnel_base", "--task classification", "a.csv", kClasses},
      {"regression", "t5_encoder", "--task regression", "a.csv",
       "text,label\na b,0.5\nc,1.5\nd e f,-1\ng,2.25\n"},
      {"documents", "bert_gelu", "--task multi_label --hierarchical --max_seg_length 8", "a.jsonl",
       R"({"text": ["a b", "c"], "labels": ["x"]}
{"text": ["d"], "labels": ["x", "y"]}
{"text": ["e", "f"], "labels": []}
)"},
      {"ner", "mobilebert", "--task ner", "a.conll", "a B-X\nb O\n\nc O\n\nd B-X\ne I-X\n"},
      {"mlm", "bert_gelu", "--task mlm --line_by_line --mlm_probability 0.6", "a.txt",
       "a b c [MASK]\nd e f\ng h\ni j k l\n"},
      {"seq2seq", "t5_gated", "--task seq2seq --max_target_length 3 --num_beams 2", "a.csv",
       "source,target\nthe dog,a dog\nis a,the\na a,dog\n"},
      {"retrieval", "bert_gelu", "--task retrieval --pooling mean --normalize --grad_cache",
       "a.csv", "query,passage\na,z y\nb,y\nc,x w\nd,y\n"}};
}

}  // namespace mezzo::test
