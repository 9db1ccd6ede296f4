DELETE FROM staging WHERE batch = :batchId;
