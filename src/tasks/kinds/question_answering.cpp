// The part of a context that answers a question.

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <format>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/questions/question_readers.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"
#include "mezzo/metrics/answers.h"
#include "mezzo/models/answer_finder.h"
#include "tasks/file_task.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

using QuestionFile = RecordFile<Question>;
using AnswerWindows = std::vector<AnswerWindow>;
using EncodedQuestions = EncodedFile<Question, AnswerWindows>;

constexpr size_t kWindows = Tally::kOwn;

constexpr int64_t kUsualWindow = 384;  // As in Transformers' run_qa.py.

struct Asked {
  // Training takes the first answer.
  std::optional<TextSpan> target() const {
    if (question.answers.empty()) return std::nullopt;
    const auto& [text, begin] = question.answers.front();
    return TextSpan{static_cast<int32_t>(begin), static_cast<int32_t>(begin + std::ssize(text))};
  }

  std::string text_at(TextSpan span) const {
    return question.context.substr(span.begin, span.end - span.begin);
  }

  Question question;
  AnswerWindows windows;
};

int64_t count_unanswered(const QuestionFile& file) {
  int64_t count = 0;
  file.rows().each(file.used(), [&](const Question& one) { count += one.answers.empty() ? 1 : 0; });
  return count;
}

// Whether the model may say that there is no answer.
bool allows_no_answer(const Options& options, const RecordFiles<Question>& files) {
  const bool chosen = options.settings.version_2_with_negative;
  if (chosen || options.given.contains("version_2_with_negative")) return chosen;
  return std::ranges::any_of(files, [](const auto& entry) {
    return entry.first != Split::test && count_unanswered(entry.second) > 0;
  });
}

EncodedQuestions::Store question_store(const Tokenizer& tokenizer, const Settings& settings) {
  return EncodedQuestions::one_each(
      [tokenizer, settings](const Question& question) {
        try {
          return split_context(tokenizer, trim(question.text), question.context,
                               settings.max_seq_length, settings.doc_stride);
        } catch (const InputError& error) {
          fail("@max_seq_length: {}", error.what());
        }
      },
      [](const Question& question, const AnswerWindows& windows, Tally& tally) {
        tally.add(kWindows, std::ssize(windows));
        tally.add_if(Tally::kTruncated, windows.front().text.truncated);
        for (const AnswerWindow& window : windows) tally.add_ids(window.text.ids);
        tally.add_text(question.text, question.line);
        tally.add_text(question.context, question.line);
      });
}

EncodedRecords::Wording question_wording(int64_t length) {
  return {[length](const Tally& tally, const FileSummary& file) {
    return std::format("{} questions in {} windows of {} tokens, {} cut to half of that{}",
                       tally[Tally::kRecords], tally[kWindows], length, tally[Tally::kTruncated],
                       describe_columns({{"question", file.columns.text},
                                         {"context", file.columns.text_pair},
                                         {"answers", file.columns.label}},
                                        file.unread));
  }};
}

class QuestionAnswering final : public FileTask {
 public:
  QuestionAnswering(const Options& options, const std::optional<Settings>& trained,
                    const RecordFiles<Question>& files)
      : tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(AnswerFinder::from_pretrained(options.model,
                                             {.require_head = options.train_file.empty(),
                                              .new_head = options.new_head && !options.resuming})),
        settings_(options.settings) {
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    settings_.max_seq_length =
        choose_max_length(options, trained, tokenizer_, encoder.max_length());
    if (options.settings.max_seq_length == 0 && !trained)
      settings_.max_seq_length = std::min(settings_.max_seq_length, kUsualWindow);
    settings_.columns = files.begin()->second.summary().columns;
    settings_.version_2_with_negative = allows_no_answer(options, files);
    for (const auto& [split, file] : files) {
      use_records(split, questions_
                             .try_emplace(split, file, tokenizer_, settings_,
                                          question_store(tokenizer_, settings_),
                                          question_wording(settings_.max_seq_length))
                             .first->second);
    }
  }

  torch::nn::Module& model() override { return *model_; }

  int64_t length(int64_t row) const override {
    return tokens_of(questions_.at(Split::train).items()[row]);
  }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    int64_t tokens = 0;
    const std::vector<Batch> batches = batches_of(asked_in(Split::train, rows));
    for (const Batch& batch : batches) {
      training.amp.backward([&] { return model_->loss(batch); },
                            {.last = training.micro_batch.last && &batch == &batches.back()});
      tokens += batch.packing.tokens();
    }
    return tokens;
  }

  Metrics evaluate(EvaluationPass& pass) override {
    Answering all;
    std::vector<std::string> predicted;
    pass.each_batch("questions", size(Split::validation), [&](Rows rows) {
      const std::vector<Asked> questions = asked_in(Split::validation, rows);
      const std::vector<FoundAnswer> found = answer(questions, all);
      for (size_t i = 0; i < rows.size(); ++i)
        predicted.push_back(questions[i].text_at(found[i].span));
    });
    pass.processes().add_up(all.loss, all.labels);
    predicted = pass.processes().gather(std::move(predicted));
    std::vector<std::vector<std::string>> accepted;
    questions_.at(Split::validation)
        .rows()
        .each(std::ssize(predicted), [&](const Question& question) {
          std::vector<std::string>& texts = accepted.emplace_back();
          for (const Answer& one : question.answers) texts.push_back(one.text);
        });
    const metrics::AnswerScores scores = metrics::answers(accepted, predicted);
    return {
        {"loss", all.loss / all.labels}, {"exact_match", scores.exact_match}, {"f1", scores.f1}};
  }

  std::vector<std::string> predictions(Rows rows) override {
    Answering unused;
    std::vector<std::string> lines;
    const std::vector<Asked> questions = asked_in(Split::test, rows);
    for (const auto& [span, score] : answer(questions, unused)) {
      const Asked& asked = questions[lines.size()];
      const std::string_view context = asked.question.context;
      lines.push_back(
          nlohmann::ordered_json{{"answer", asked.text_at(span)},
                                 {"score", score},
                                 {"start", count_code_points(context.substr(0, span.begin))},
                                 {"end", count_code_points(context.substr(0, span.end))}}
              .dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder, settings_.max_seq_length);
    save_settings(folder, settings_, question_answering().options);
  }

 private:
  struct Answering {
    double loss = 0;  // Summed over `labels`.
    double labels = 0;
  };

  static int64_t tokens_of(const AnswerWindows& windows) {
    int64_t tokens = 0;
    for (const AnswerWindow& window : windows) tokens += std::ssize(window.text.ids);
    return tokens;
  }

  std::vector<Asked> asked_in(Split split, Rows rows) const {
    std::vector<Question> questions = questions_.at(split).rows().pick(rows);
    std::vector<Asked> all;
    for (AnswerWindows& windows : questions_.at(split).items().pick(rows)) {
      all.push_back({std::move(questions[all.size()]), std::move(windows)});
    }
    return all;
  }

  // No more windows at a time than there are questions, so that the batch size bounds the memory.
  static std::vector<Batch> batches_of(const std::vector<Asked>& questions) {
    std::vector<Batch> batches;
    std::vector<Encoding> texts;
    std::vector<at::Tensor> labels;
    const auto close = [&] {
      batches.push_back(
          Batch::pack(std::exchange(texts, {}), at::stack(std::exchange(labels, {}))));
    };
    for (const Asked& asked : questions) {
      for (const AnswerWindow& window : asked.windows) {
        if (texts.size() == questions.size()) close();
        texts.push_back(window.text);
        labels.push_back(answer_label(window, asked.target()));
      }
    }
    close();
    return batches;
  }

  std::vector<FoundAnswer> answer(const std::vector<Asked>& questions, Answering& totals) {
    std::vector<at::Tensor> parts;
    for (const Batch& batch : batches_of(questions)) {
      parts.push_back(require_finite(model_->forward(batch)).to(at::kCPU, at::kDouble));
      const Loss loss = answer_loss(parts.back(), batch);
      totals.loss += loss.sum.item<double>();
      totals.labels += static_cast<double>(loss.count);
    }
    const at::Tensor logits = at::cat(parts);
    std::vector<FoundAnswer> found;
    int64_t token = 0;
    for (const Asked& asked : questions) {
      found.push_back(
          best_answer(asked.windows, logits.narrow(0, token, tokens_of(asked.windows)),
                      {settings_.max_answer_length, settings_.version_2_with_negative}));
      token += tokens_of(asked.windows);
    }
    return found;
  }

  Tokenizer tokenizer_;
  std::shared_ptr<AnswerFinder> model_;
  Settings settings_;
  EncodedFiles<Question, AnswerWindows> questions_;
};

std::unique_ptr<FileTask> make_question_answering(const Options& options,
                                                  const std::optional<Settings>& trained) {
  const auto files = read_record_files<Question>(
      options, trained, [&](const DataFile& file, Labels labels, const TextColumns& like) {
        return open_questions(file, options.settings.columns, labels, like);
      });
  const QuestionFile& first = files.begin()->second;
  if (first.split() == Split::train && count_unanswered(first) == first.used()) {
    fail("{}: no question has an answer. Is @label_column_name right?",
         options.train_file.string());
  }
  return std::make_unique<QuestionAnswering>(options, trained, files);
}

}  // namespace

TaskKind question_answering() {
  return {.name = "question_answering",
          .options = {"max_seq_length", "text_column_name", "text_pair_column_name",
                      "label_column_name", "doc_stride", "max_answer_length",
                      "version_2_with_negative", "new_head"},
          .make = make_question_answering,
          .recognises = [](const Config& config) {
            return config.architecture().ends_with("ForQuestionAnswering");
          }};
}

}  // namespace mezzo::tasks
