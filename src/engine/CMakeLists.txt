pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

add_component(engine
  DEPENDS ipc image nn_cpu nn_gpu $<TARGET_NAME_IF_EXISTS:nn_cuda> train PkgConfig::seccomp
  REUSE_HEADERS openmp_headers
  SOURCES
    admission.cpp admission.h
    backbone_loader.cpp backbone_loader.h
    connection_limiter.h
    device_selection.cpp device_selection.h
    failure.cpp failure.h
    gpu_pipeline.cpp gpu_pipeline.h
    memory_budget.h
    model_cache.cpp model_cache.h
    pipeline.cpp pipeline.h
    pipeline_steps.cpp pipeline_steps.h
    request.h
    scheduler.cpp scheduler.h
    service.cpp service.h
    stream_session.cpp stream_session.h
    text_embedder.cpp text_embedder.h
    training_job.cpp training_job.h
    isolation/allocator.h
    isolation/crash_reporter.cpp isolation/crash_reporter.h
    isolation/decode_timeout.cpp isolation/decode_timeout.h
    isolation/sandbox.cpp isolation/sandbox.h
    isolation/watchdog.cpp isolation/watchdog.h
)

add_executable(pg_annotate_engine main.cpp)
target_link_libraries(pg_annotate_engine PRIVATE engine)
target_compile_definitions(pg_annotate_engine PRIVATE PG_ANNOTATE_VERSION="${PROJECT_VERSION}")
