add_component(worker
  DEPENDS ipc
  REUSE_HEADERS standard_headers
  SOURCES
    batch_labeler.cpp batch_labeler.h
    database.h
    worker.cpp worker.h
)
