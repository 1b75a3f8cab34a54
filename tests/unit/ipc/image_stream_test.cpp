#include "ipc/image_stream.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <random>
#include <ranges>

#include "support/socket_pair.h"

namespace pga::ipc {
namespace {

// A fake engine that returns each image's bytes as its preview. It reads a batch only when the
// client waits, so an image that was overwritten in the ring gets a wrong outcome. It exits at a
// streamed image "die", and reports a timeout at "hang".
class ImageStreamTest : public testing::Test {
 protected:
  ImageStream open_stream() {
    return {EngineClient([this] { return connect(); }), MakePreview{}, Priority::kBulk};
  }

  int connection_count_ = 0;

 private:
  Channel connect() {
    auto [server_socket, client_socket] = make_socket_pair(SOCK_NONBLOCK);
    ++connection_count_;
    const auto engine = std::make_shared<FakeEngine>(Channel(std::move(server_socket)));
    return Channel(std::move(client_socket), [engine](int, bool) { engine->serve_next_message(); });
  }

  struct FakeEngine {
    void serve_next_message() {
      Frame frame = channel.receive();
      if (frame.is<ProcessRequest>()) {
        return channel.send(ProcessReply{{Output{.preview = frame.attachment + " retried"}}});
      }
      if (frame.is<OpenStream>()) {
        memory = std::make_unique<SharedMemory>(
            SharedMemory::map_read_only(channel.receive_descriptor()));
        return channel.send(StreamOpened{"feature key", 8});
      }
      const StreamBatch& batch = frame.as<StreamBatch>();
      ProcessReply reply;
      for (const auto& [offset, size] : std::views::zip(batch.offsets, batch.sizes)) {
        const std::string image(memory->get_bytes().data() + offset, size);
        if (image == "hang") channel.send(DecodeTimedOut{image_count, {"22000", "timeout"}});
        if (image == "hang" || image == "die") {
          return void(shutdown(channel.get_socket(), SHUT_RDWR));
        }
        reply.outcomes.emplace_back(Output{.preview = image});
        ++image_count;
      }
      channel.send(reply);
    }

    Channel channel;
    std::unique_ptr<SharedMemory> memory;
    uint64_t image_count = 0;
  };
};

TEST_F(ImageStreamTest, PreservesEveryImageOnOneConnectionUnderRandomPushesAndPops) {
  std::mt19937 random(1);
  ImageStream stream = open_stream();
  std::deque<std::string> expected;
  for (int step = 0; step < 5000; ++step) {
    if (expected.empty() || random() % 100 < (step / 500 % 2 == 0 ? 60 : 40)) {
      stream.push(expected.emplace_back(random() % 4 == 0 ? 0 : random() % 3000,
                                        static_cast<char>('a' + step % 26)));
    } else {
      ASSERT_EQ(get_output(stream.pop()).preview, expected.front()) << step;
      expected.pop_front();
    }
    ASSERT_EQ(stream.size(), expected.size());
  }
  EXPECT_EQ(connection_count_, 1);
}

TEST_F(ImageStreamTest, RetriesImagesInFlightExclusivelyAfterTheEngineDies) {
  ImageStream stream = open_stream();
  for (const char* image : {"a", "b", "die", "c"}) stream.push(image);
  for (const char* expected : {"a", "b", "die retried"})
    EXPECT_EQ(get_output(stream.pop()).preview, expected);
  stream.push("d");
  EXPECT_FALSE(stream.try_pop());
  EXPECT_EQ(get_output(stream.pop()).preview, "d");
}

TEST_F(ImageStreamTest, FailsAnImageThatTimesOut) {
  ImageStream stream = open_stream();
  for (const char* image : {"a", "b", "c", "hang"}) stream.push(image);
  for (const char* expected : {"a", "b", "c retried"})
    EXPECT_EQ(get_output(stream.pop()).preview, expected);
  EXPECT_EQ(stream.pop().error_or(Failure{}).message, "timeout");
}

TEST(SharedMemory, ReaderCanNeitherWriteNorTruncate) {
  const SharedMemory memory = SharedMemory::create(4096);
  const int file = memory.get_file().get();
  EXPECT_EQ(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, file, 0), MAP_FAILED);
  EXPECT_EQ(write(file, "x", 1), -1);
  EXPECT_EQ(ftruncate(file, 0), -1);
  memory.get_bytes()[7] = 'y';
  EXPECT_EQ(SharedMemory::map_read_only(memory.get_file()).get_bytes()[7], 'y');
}

}  // namespace
}  // namespace pga::ipc
