#pragma once

#include <cstdint>
#include <vector>

namespace mezzo::tasks {

// Single-label metrics, as scikit-learn defines them. Each needs at least one row.
class ClassCounts {
 public:
  // Classes are numbered from 0.
  void add(int64_t actual, int64_t predicted);

  double accuracy() const;

  // The mean over the classes that occur, as a label or as a prediction.
  double macro_f1() const;

  // 0 where it is undefined: all labels, or all predictions, are the same.
  double matthews() const;

 private:
  struct Counts {
    double actual = 0;
    double predicted = 0;
    double correct = 0;
  };

  std::vector<Counts> classes_;
  double rows_ = 0;
  double correct_ = 0;
};

}  // namespace mezzo::tasks
