#include "base/fail.h"
#include "mezzo/train/report.h"
#include "report/report.h"
#include "train/output/run_files.h"

namespace mezzo {

std::filesystem::path write_report(const std::filesystem::path& output_dir) {
  const std::filesystem::path page = output_dir / train::kReportFile;
  if (train::is_foreign_record(page)) {
    fail("{} is not a report of Mezzo's. Move it out of the way", page.string());
  }
  return report::write_report(output_dir);
}

}  // namespace mezzo
