# @package player.action_predictor.agent.model
# vLLM, or any other server with OpenAI's chat API. For a profile that uses OpenAIChatModel.
provider:
  _target_: pydantic_ai.providers.vllm.VLLMProvider
  base_url: ${oc.env:VLLM_BASE_URL,http://127.0.0.1:8000/v1}
  api_key: ${oc.env:VLLM_API_KEY,none}
