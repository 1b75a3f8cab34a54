add_executable(decode_files decode_files.cpp)
target_link_libraries(decode_files PRIVATE image nlohmann_json::nlohmann_json)
