//! cuBLAS and cuRAND give the results that an H100 gave.
