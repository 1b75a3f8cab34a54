#include <deque>
#include <future>
#include <iostream>

#include "cli/command.h"
#include "cli/image_files.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

struct TagOptions {
  std::vector<std::string> files;
  std::string model;
  std::optional<int> top_k;
  std::vector<std::string> words;
  size_t connection_count = 4;
};

std::vector<std::filesystem::path> find_input_files(const TagOptions& options,
                                                    FileErrorLog& errors) {
  std::vector<std::filesystem::path> files;
  for (const std::string& name : options.files) {
    std::error_code ignored;  // read_image_file() reports it.
    if (std::filesystem::is_directory(name, ignored)) {
      std::ranges::move(find_image_files(name, false, errors), std::back_inserter(files));
    } else {
      files.emplace_back(name);
    }
  }
  return files;
}

// A connection tags one image at a time, so several are used round-robin to keep the engine busy.
class Tagger {
 public:
  Tagger(const TagOptions& options, const CommonOptions& common, FileErrorLog& errors)
      : options_(options), common_(common), errors_(errors) {
    Database& first = connections_.emplace_back(common.dsn);
    first.cancel_on_interrupt();
    sql_ = format_text("SELECT {}.annotate_image($1, $2, $3, words => nullif($4::text[], '{{}}'))",
                       first.get_extension_schema());
  }

  void add_image(const std::string& path, std::string image) {
    if (pending_.size() == options_.connection_count) report_oldest();
    const size_t connection_index = added_count_++ % options_.connection_count;
    Database& database = connection_index < connections_.size()
                             ? connections_[connection_index]
                             : connections_.emplace_back(common_.dsn);
    auto run_query = [this, &database, image = std::move(image)] {
      const pqxx::params parameters{database.get_connection(), pqxx::binary_cast(image),
                                    options_.model, options_.top_k, options_.words};
      return Json::parse(database.query(sql_, parameters).one_field().view());
    };
    pending_.emplace_back(path, std::async(std::launch::async, std::move(run_query)));
  }

  void finish() {
    while (!pending_.empty()) report_oldest();
    if (common_.json) {
      print_json({{"pictures", json_results_}, {"problems", errors_.get_entries()}});
    }
  }

 private:
  void report_oldest() {
    auto [path, result] = std::move(pending_.front());
    pending_.pop_front();
    try {
      const Json tags = result.get();
      if (common_.json) {
        json_results_.push_back({{"path", escape_invalid_utf8(path)}, {"tags", tags}});
      } else {
        clear_progress_line();
        std::cout << escape_for_terminal(path) << ": " << format_value(tags) << '\n';
      }
    } catch (const Error& error) {
      if (error.sqlstate() != sqlstate::kDataException) throw;
      errors_.add(path, error);
    }
  }

  const TagOptions& options_;
  const CommonOptions& common_;
  FileErrorLog& errors_;
  std::string sql_;
  std::deque<Database> connections_;
  std::deque<std::pair<std::string, std::future<Json>>> pending_;
  size_t added_count_ = 0;
  Json json_results_ = Json::array();
};

ExitCode tag_files(const TagOptions& options, const CommonOptions& common) {
  FileErrorLog errors;
  Tagger tagger(options, common, errors);
  const auto files = find_input_files(options, errors);
  ProgressBar bar;
  for (int64_t done_count = 0; const auto& file : files) {
    if (auto image = read_image_file(file, errors)) tagger.add_image(file, std::move(*image));
    bar.update("tagging", ++done_count, std::ssize(files));
  }
  clear_progress_line();
  tagger.finish();
  return errors.get_exit_code();
}

}  // namespace

CommandHandler register_tag_command(CLI::App& command) {
  const auto options = std::make_shared<TagOptions>();
  command.add_option("files", options->files, "Image files or directories")->required();
  add_model_option(command, options->model);
  command
      .add_option("-k,--top-k", options->top_k,
                  "Prints this many top labels instead of those that pass the thresholds")
      ->check(CLI::Range(1, 65535));
  command
      .add_option("--words", options->words,
                  "Tags or text that accompany the images, for a model that reads words")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("-j,--jobs", options->connection_count, "The number of concurrent connections")
      ->check(CLI::Range(1, 64))
      ->capture_default_str();
  add_examples(command, {"cat.jpg dog.heic", "~/Pictures --model birds --top-k 3 --json"});
  return [options](const CommonOptions& common) { return tag_files(*options, common); };
}

}  // namespace pga::cli
