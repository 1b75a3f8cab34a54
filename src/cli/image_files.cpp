#include "cli/image_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "cli/terminal.h"
#include "common/file_descriptor.h"
#include "common/text.h"
#include "common/unicode.h"
#include "spec/image_formats.h"
#include "spec/image_limits.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

std::string get_lowercase_extension(const fs::path& name) {
  std::string extension = name.extension();
  std::ranges::transform(extension, extension.begin(), to_ascii_lower);
  return extension;
}

// Hidden names include macOS's "._" files. The system directories hold thumbnails and deleted
// files.
bool is_hidden_or_system_name(const std::string& name) {
  constexpr auto kSystemDirectories = std::to_array<std::string_view>(
      {"@eaDir", "@Recycle", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX", "lost+found",
       "System Volume Information"});
  return name.starts_with('.') || std::ranges::contains(kSystemDirectories, name);
}

class DirectoryWalker {
 public:
  DirectoryWalker(const fs::path& root, bool follow_links, FileErrorLog& errors) : errors_(errors) {
    visit(root);
    // Visit symbolic links last, so that an image which is also reachable directly keeps its own
    // path.
    for (; !links_.empty(); links_.pop_front()) {
      const fs::path& link = links_.front();
      const fs::path target = fs::canonical(link);
      const fs::path parent = fs::canonical(link.parent_path());
      const bool is_ancestor = std::ranges::mismatch(target, parent).in1 == target.end();
      if (is_ancestor || visited_.contains(target)) continue;
      if (follow_links) {
        visit(link);
      } else {
        print_note(escape_for_terminal(link.native()) +
                   " links to another directory, which is skipped");
      }
    }
    if (!skipped_extensions_.empty()) {
      print_note("skipped files that end in " +
                 join_text(skipped_extensions_, " ", escape_for_terminal));
    }
  }

  std::vector<fs::path> take_sorted_images() && {
    std::ranges::sort(images_);
    return std::move(images_);
  }

 private:
  void visit(const fs::path& directory) {
    std::set<fs::path> links;
    try {
      if (!visited_.insert(fs::canonical(directory)).second) return;
      for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
        const fs::path& path = entry.path();
        std::error_code ignored_error;
        if (is_hidden_or_system_name(path.filename())) continue;
        if (!entry.is_directory(ignored_error)) {
          add_file(path);
        } else if (entry.is_symlink()) {
          links.insert(path);
        } else {
          visit(path);
        }
      }
    } catch (const fs::filesystem_error& error) {
      errors_.add(directory.native(), error.code().message());
    }
    links_.insert(links_.end(), links.begin(), links.end());
  }

  void add_file(const fs::path& file) {
    constexpr size_t kMaxReportedExtensions = 12;
    if (has_image_extension(file)) {
      images_.push_back(file);
    } else if (file.has_extension() && skipped_extensions_.size() < kMaxReportedExtensions) {
      skipped_extensions_.insert(get_lowercase_extension(file));
    }
  }

  FileErrorLog& errors_;
  std::vector<fs::path> images_;
  std::set<fs::path> visited_;
  std::deque<fs::path> links_;
  std::set<std::string> skipped_extensions_;
};

std::string read_validated_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const FileDescriptor file(
      check_system_call(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), ""));
  struct stat status{};
  check_system_call(fstat(file.get(), &status), "");
  if (!S_ISREG(status.st_mode)) throw Error(sqlstate::kDataException, "not a regular file");
  check_image_size(status.st_size);
  std::string bytes(status.st_size, '\0');
  for (size_t size = 0; size < bytes.size();) {
    const size_t bytes_read =
        check_system_call(read(file.get(), &bytes[size], bytes.size() - size), "");
    if (bytes_read == 0) throw Error(sqlstate::kDataException, "the file shrank while it was read");
    size += bytes_read;
  }
  detect_image_format(bytes);
  return bytes;
}

}  // namespace

bool has_image_extension(const fs::path& name) {
  const std::string extension = get_lowercase_extension(name);
  return std::ranges::any_of(get_image_formats(), [&](const ImageFormat& format) {
    return std::ranges::contains(format.extensions, extension);
  });
}

std::vector<fs::path> find_image_files(const fs::path& directory, bool follow_links,
                                       FileErrorLog& errors) {
  return DirectoryWalker(directory, follow_links, errors).take_sorted_images();
}

std::optional<std::string> read_image_file(const fs::path& file, FileErrorLog& errors) {
  try {
    return read_validated_file(file);
  } catch (const std::system_error& error) {
    errors.add(file.native(), error.code().message());
  } catch (const Error& error) {
    errors.add(file.native(), error);
  }
  return std::nullopt;
}

}  // namespace pga::cli
