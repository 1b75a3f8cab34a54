add_component(extension_pg OBJECT
  DEPENDS server_api worker
  SOURCES
    arguments.cpp arguments.h
    background_worker.cpp background_worker.h
    datum.cpp datum.h
    guard.cpp guard.h
    image_datum.cpp image_datum.h
    latch.cpp latch.h
    postgres_api.h
    session_state.h
    sha256.cpp sha256.h
)
