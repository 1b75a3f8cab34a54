add_component(ipc
  DEPENDS spec
  REUSE_HEADERS standard_headers
  SOURCES
    channel.cpp channel.h
    child_process.cpp child_process.h
    engine_client.cpp engine_client.h
    engine_settings.cpp engine_settings.h
    image_stream.cpp image_stream.h
    messages.cpp messages.h
    msgpack_reader.cpp msgpack_reader.h
    resource_limits.cpp resource_limits.h
    runtime_files.h
    shared_memory.cpp shared_memory.h
    socket.cpp socket.h
    status_file.cpp status_file.h
)
