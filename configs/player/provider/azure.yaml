# @package player.action_predictor.agent.model
# Azure OpenAI. The profile's model_name must be your deployment's name.
# Azure's content filters can be lowered only in its portal.
provider:
  _target_: pydantic_ai.providers.azure.AzureProvider
  azure_endpoint: ${oc.env:AZURE_OPENAI_ENDPOINT}
  api_key: ${oc.env:AZURE_OPENAI_API_KEY}
  api_version: ${oc.env:OPENAI_API_VERSION,null}
