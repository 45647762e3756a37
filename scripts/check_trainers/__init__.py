TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
