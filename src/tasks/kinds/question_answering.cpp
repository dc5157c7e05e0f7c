// The part of a context that answers a question.

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"
#include "mezzo/metrics/answers.h"
#include "mezzo/models/answer_finder.h"
#include "tasks/file_task.h"
#include "tasks/input/record_files.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

using QuestionFile = RecordFile<Question>;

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
  std::vector<AnswerWindow> windows;
};

// Whether the model may say that there is no answer.
bool allows_no_answer(const Options& options, const std::vector<QuestionFile>& files) {
  const bool chosen = options.settings.version_2_with_negative;
  if (chosen || options.given.contains("version_2_with_negative")) return chosen;
  return std::ranges::any_of(files, [](const QuestionFile& file) {
    return file.input.split != Split::test &&
           std::ranges::any_of(file.used(), &std::vector<Answer>::empty, &Question::answers);
  });
}

class QuestionAnswering final : public FileTask {
 public:
  QuestionAnswering(const Options& options, const std::optional<Settings>& trained,
                    const std::vector<QuestionFile>& files)
      : FileTask(options),
        tokenizer_(Tokenizer::from_pretrained(options.model)),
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
    settings_.columns = files.front().all.columns;
    settings_.version_2_with_negative = allows_no_answer(options, files);
    for (const QuestionFile& file : files) add(file);
  }

  torch::nn::Module& model() override { return *model_; }
  int64_t records(Split split) const override { return std::ssize(questions_.at(split)); }
  int64_t truncated() const override { return cut_questions(Split::train); }

  int64_t length(int64_t row) const override { return tokens_of(questions_.at(Split::train)[row]); }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    int64_t tokens = 0;
    const std::vector<Batch> batches = batches_of(Split::train, rows);
    for (const Batch& batch : batches) {
      training.amp.backward([&] { return model_->loss(batch); },
                            {.last = training.micro_batch.last && &batch == &batches.back()});
      tokens += batch.packing.tokens();
    }
    return tokens;
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const std::vector<Asked>& questions = questions_.at(Split::validation);
    Answering all;
    std::vector<std::string> predicted;
    pass.each_batch("questions", size(Split::validation), [&](Rows rows) {
      const std::vector<FoundAnswer> found = answer(Split::validation, rows, all);
      for (size_t i = 0; i < rows.size(); ++i)
        predicted.push_back(questions[rows[i]].text_at(found[i].span));
    });
    pass.processes().add_up(all.loss, all.labels);
    predicted = pass.processes().gather(std::move(predicted));
    std::vector<std::vector<std::string>> accepted(predicted.size());
    for (size_t row = 0; row < accepted.size(); ++row) {
      for (const Answer& one : questions[row].question.answers) accepted[row].push_back(one.text);
    }
    const metrics::AnswerScores scores = metrics::answers(accepted, predicted);
    return {
        {"loss", all.loss / all.labels}, {"exact_match", scores.exact_match}, {"f1", scores.f1}};
  }

  std::vector<std::string> predictions(Rows rows) override {
    Answering unused;
    std::vector<std::string> lines;
    for (const auto& [span, score] : answer(Split::test, rows, unused)) {
      const Asked& asked = questions_.at(Split::test)[rows[lines.size()]];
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

  static int64_t tokens_of(const Asked& asked) {
    int64_t tokens = 0;
    for (const AnswerWindow& window : asked.windows) tokens += std::ssize(window.text.ids);
    return tokens;
  }

  int64_t cut_questions(Split split) const {
    return std::ranges::count_if(questions_.at(split), [](const Asked& asked) {
      return asked.windows.front().text.truncated;
    });
  }

  void add(const QuestionFile& file) {
    const Split split = file.input.split;
    std::vector<Asked>& questions = questions_[split];
    UnknownCounter counter(tokenizer_);
    size_t windows = 0;
    for (const Question& question : file.used()) {
      try {
        questions.push_back(
            {question, split_context(tokenizer_, trim(question.text), question.context,
                                     settings_.max_seq_length, settings_.doc_stride)});
      } catch (const InputError& error) {
        fail("@max_seq_length: {}", error.what());
      }
      for (const AnswerWindow& window : questions.back().windows) counter.add_ids(window.text.ids);
      counter.add_text(question.text, question.line);
      counter.add_text(question.context, question.line);
      windows += questions.back().windows.size();
    }
    notes_.add_unknown(split, file.input.path, "texts", counter);
    notes_.add_records(split, file.all, questions.size());
    const TextColumns& columns = file.all.columns;
    log(LogLevel::info,
        std::format("{}: {} questions in {} windows of {} tokens, {} cut to half of that{}",
                    file.input.path.string(), questions.size(), windows, settings_.max_seq_length,
                    cut_questions(split),
                    describe_columns({{"question", columns.text},
                                      {"context", columns.text_pair},
                                      {"answers", columns.label}},
                                     file.all.unread)));
  }

  // No more windows at a time than there are questions, so that the batch size bounds the memory.
  std::vector<Batch> batches_of(Split split, Rows rows) const {
    std::vector<Batch> batches;
    std::vector<Encoding> texts;
    std::vector<at::Tensor> labels;
    const auto close = [&] {
      batches.push_back(
          Batch::pack(std::exchange(texts, {}), at::stack(std::exchange(labels, {}))));
    };
    for (const int64_t row : rows) {
      const Asked& asked = questions_.at(split)[row];
      for (const AnswerWindow& window : asked.windows) {
        if (texts.size() == rows.size()) close();
        texts.push_back(window.text);
        labels.push_back(answer_label(window, asked.target()));
      }
    }
    close();
    return batches;
  }

  std::vector<FoundAnswer> answer(Split split, Rows rows, Answering& totals) {
    std::vector<at::Tensor> parts;
    for (const Batch& batch : batches_of(split, rows)) {
      parts.push_back(require_finite(model_->forward(batch)).to(at::kCPU, at::kDouble));
      const Loss loss = answer_loss(parts.back(), batch);
      totals.loss += loss.sum.item<double>();
      totals.labels += static_cast<double>(loss.count);
    }
    const at::Tensor logits = at::cat(parts);
    std::vector<FoundAnswer> found;
    int64_t token = 0;
    for (const int64_t row : rows) {
      const Asked& asked = questions_.at(split)[row];
      found.push_back(
          best_answer(asked.windows, logits.narrow(0, token, tokens_of(asked)),
                      {settings_.max_answer_length, settings_.version_2_with_negative}));
      token += tokens_of(asked);
    }
    return found;
  }

  Tokenizer tokenizer_;
  std::shared_ptr<AnswerFinder> model_;
  Settings settings_;
  std::map<Split, std::vector<Asked>> questions_;
};

std::unique_ptr<FileTask> make_question_answering(const Options& options,
                                                  const std::optional<Settings>& trained) {
  const auto files = read_record_files<Question>(
      options, trained, [&](const InputFile& input, const TextColumns& like) {
        return read_questions(data_file(options, input.path), options.settings.columns,
                              labels_for(input.split), like);
      });
  if (!options.train_file.empty() &&
      std::ranges::all_of(files.front().used(), &std::vector<Answer>::empty, &Question::answers)) {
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
