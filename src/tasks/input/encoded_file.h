#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/rows/stored.h"
#include "tasks/input/record_file.h"
#include "tasks/input/tally.h"

// The records of a run's files, tokenized.
namespace mezzo::tasks {

// What does not depend on the type of the records.
class EncodedRecords {
 public:
  struct Wording {
    // For the log, after the file's name.
    std::function<std::string(const Tally& tally, const FileSummary& file)> describe;
    std::array<const char*, 2> kinds{"texts", ""};  // Of the tally's texts.
  };

  EncodedRecords(const EncodedRecords&) = delete;
  EncodedRecords& operator=(const EncodedRecords&) = delete;
  virtual ~EncodedRecords() = default;

  virtual int64_t size() const = 0;
  // Replaces the records of a file to predict by its next ones. False after the last.
  virtual bool read_more() = 0;
  // `prediction`, a JSON object with at least one key, led by the place and any id of that record.
  virtual std::string identify(int64_t row, std::string_view prediction) const = 0;

  const Tally& tally() const { return tally_; }

  // Adds `unknown_tokens` and `unknown_characters`, if there are any.
  void describe_unknown(Facts& facts) const;
  // Those then count the other's too.
  void adopt_unknown(const EncodedRecords& other);

 protected:
  EncodedRecords(const Tokenizer& tokenizer, const Settings& settings, Wording wording);

  // All that the tokens of a file with this recipe depend on. Empty if that is.
  std::string recipe_of_tokens(const std::string& records, const InputFile& input) const;

  // Logs the tally. Throws InputError if over a fifth of the tokens are unknown.
  void report(const Places& places, const FileSummary& file) const;
  // Only the latter, and only once there are enough tokens to tell.
  void check_so_far(const Places& places) const;

  static std::string identified(std::string_view prediction, const FileSummary& file, int64_t line,
                                const RecordId& id);

  Tally tally_;

 private:
  std::string judge(const Places& places, size_t kind) const;

  std::string settings_;
  Wording wording_;
  std::vector<Spelling> adopted_;
};

// A file's records, and an Item that the model reads for each that the run uses.
template <class Row, class Item>
class EncodedFile final : public EncodedRecords {
 public:
  using Add = io::Stored<Item>::Add;
  // Makes and counts the items, by the tokenizer and the settings alone.
  using Store = std::function<void(const RecordFile<Row>& file, Tally& tally, const Add& add)>;

  // An item for each record: encode(row), on any thread, and then count(row, item, tally).
  template <class Encode, class Count>
  static Store one_each(Encode encode, Count count) {
    return [encode = std::move(encode), count = std::move(count)](const RecordFile<Row>& file,
                                                                  Tally& tally, const Add& add) {
      file.encode_in_order(file.used(), encode, [&](const Row& row, const Item& item) {
        tally.add(Tally::kRecords);
        count(row, item, tally);
        add(item);
        return true;
      });
    };
  }

  EncodedFile(RecordFile<Row> file, const Tokenizer& tokenizer, const Settings& settings,
              Store store, Wording wording)
      : EncodedRecords(tokenizer, settings, std::move(wording)),
        file_(std::move(file)),
        store_(std::move(store)) {
    encode();
    is_reported_ = !file_.input().is_standard_input();
    if (is_reported_) report(file_.places(), file_.summary());
  }

  const RecordFile<Row>& file() const { return file_; }
  const io::Stored<Row>& rows() const { return file_.rows(); }
  const io::Stored<Item>& items() const { return items_; }
  int64_t size() const override { return items_.size(); }

  bool read_more() override {
    if (file_.next_piece()) {
      encode();
      is_reported_ = false;
      return true;
    }
    items_ = {};
    if (!std::exchange(is_reported_, true)) report(file_.places(), file_.summary());
    return false;
  }

  std::string identify(int64_t row, std::string_view prediction) const override {
    const std::vector<RecordId>& ids = file_.ids();
    return identified(prediction, file_.summary(), rows()[row].line,
                      ids.empty() ? RecordId{} : ids[row]);
  }

 private:
  void encode() {
    items_ = io::Stored<Item>(recipe_of_tokens(file_.recipe(), file_.input()), file_.name(),
                              [&](const Add& add) {
                                store_(file_, tally_, add);
                                return io::as_bytes(tally_.totals);
                              });
    tally_.totals = io::from_bytes<Tally::Totals>(items_.file().summary());
    check_so_far(file_.places());
  }

  RecordFile<Row> file_;
  Store store_;
  io::Stored<Item> items_;
  bool is_reported_ = false;
};

template <class Row, class Item>
using EncodedFiles = std::map<Split, EncodedFile<Row, Item>>;

}  // namespace mezzo::tasks
