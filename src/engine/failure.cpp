#include "engine/failure.h"

#include "tensor/torch_error.h"

namespace pga::engine {

ipc::Failure describe_current_exception() {
  const auto make_out_of_memory_failure = [] {
    return ipc::Failure{std::string(sqlstate::kOutOfMemory),
                        "the pg_annotate engine is out of memory",
                        "Raise pg_annotate.max_memory, or run less at once."};
  };
  const auto make_internal_failure = [](const std::string& cause) {
    return ipc::Failure{std::string(sqlstate::kInternalError),
                        "the pg_annotate engine failed: " + cause};
  };
  try {
    throw;
  } catch (const Error& error) {
    return ipc::Failure::from_error(error);
  } catch (const std::bad_alloc&) {
    return make_out_of_memory_failure();
  } catch (const c10::OutOfMemoryError&) {
    return {std::string(sqlstate::kOutOfMemory), "the GPU is out of memory",
            "Stop other programs that use it, or set pg_annotate.device to cpu."};
  } catch (const c10::Error& error) {
    if (is_cpu_out_of_memory(error)) return make_out_of_memory_failure();
    return make_internal_failure(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return make_internal_failure(error.what());
  } catch (...) {
    return make_internal_failure("unknown exception");
  }
}

}  // namespace pga::engine
