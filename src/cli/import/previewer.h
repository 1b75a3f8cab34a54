#pragma once

#include <deque>

#include "cli/local_engine.h"
#include "cli/output.h"
#include "ipc/image_stream.h"

namespace pga::cli {

// Makes previews on every core, in a LocalEngine. The decoders then run in its sandbox, a file that
// crashes one fails only itself, and other subcommands need not load their libraries.
class Previewer {
 public:
  using Callback = std::function<void(std::string path, std::string preview)>;

  // `on_preview` is called in the order of add_image(). An undecodable image goes to `errors`.
  Previewer(int max_side, Callback on_preview, FileErrorLog& errors);

  void add_image(std::string path, std::string_view image);
  // Waits for the pending images.
  void finish();

 private:
  void deliver_oldest();

  Callback on_preview_;
  FileErrorLog& errors_;
  LocalEngine engine_{{.device = "cpu", .precision = "auto"}};
  ipc::ImageStream stream_;
  std::deque<std::string> paths_;  // Of the images in `stream_`.
};

}  // namespace pga::cli
