add_component(extension_watch OBJECT
  DEPENDS extension_functions
  SOURCES
    launcher.cpp launcher.h
    local_database.cpp local_database.h
    local_worker.cpp
    query_timeout.cpp query_timeout.h
    queue.cpp queue.h
    run_as_owner.cpp
    trigger.cpp
    watch.cpp
    watched_table.cpp watched_table.h
)
