"""The registry of all that Pumice changes in other libraries. `pumice.patching` applies it.

It only names things, so reading it imports no library.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    """As pip knows it."""
    tested: str
    """The versions, as pip would specify them."""


@dataclass(frozen=True)
class Patch:
    library: Library
    after: str
    """The module whose import it waits for. The rest of the library may not be importable yet."""
    function: str
    """Makes the change, as "module:name". It takes no arguments."""
    reason: str


ACCELERATE = Library("accelerate", "==1.16.*")
BITSANDBYTES = Library("bitsandbytes", "==0.51.*")
DIFFUSERS = Library("diffusers", "==0.44.*")
GGUF = Library("gguf", "==0.19.*")
KERAS = Library("keras", "==3.15.*")
LIGHTNING = Library("lightning", "==2.6.*")
ONNXRUNTIME = Library("onnxruntime", ">=1.24.2")
PYTORCH_LIGHTNING = Library("pytorch-lightning", "==2.6.*")
SAFETENSORS = Library("safetensors", "==0.8.*")
SENTENCE_TRANSFORMERS = Library("sentence-transformers", "==6.3.*")
QUANTO = Library("optimum-quanto", "==0.2.*")
TENSORFLOW_SERIES = ["2.22"]
TENSORFLOW = Library("tensorflow", "==2.22.*")
TF_KERAS = Library("tf_keras", "==2.22.*")
TENSORBOARD = Library("tensorboard", "==2.22.*")
TORCH = Library("torch", ">=2.11,<2.17")
TORCHAO = Library("torchao", "==0.18.*")
TRANSFORMERS = Library("transformers", "==5.27.*")
ULTRALYTICS = Library("ultralytics", "==8.4.*")

CALLERS_OF_CUDA = [TORCH, BITSANDBYTES]
"""Under `pumice run` these still hear that there is no CUDA, because they would call its libraries."""

_FOR_LIBRARIES = [
    Patch(
        SAFETENSORS,
        "safetensors",
        "pumice.libraries.safetensors:accept_the_name",
        "it refuses the device's name",
    ),
    Patch(
        ACCELERATE,
        "accelerate",
        "pumice.libraries.accelerate:join_the_ranks",
        "each process of a distributed run would train alone",
    ),
    Patch(
        ACCELERATE,
        "accelerate",
        "pumice.libraries.accelerate:recognise_running_out",
        "its search for a batch size knows running out of memory only by other devices' words",
    ),
    Patch(
        TRANSFORMERS,
        "transformers",
        "pumice.libraries.transformers:use_no_hub_kernels",
        "it would refuse the device, or give a model kernels that are compiled for another",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.training_args",
        "pumice.libraries.transformers:train_on_the_device",
        "the Trainer would take the CPU where Accelerate takes the device, and refuse bfloat16",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.trainer",
        "pumice.libraries.transformers:checkpoint_the_generator",
        "a resumed training would draw other random numbers",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.pipelines.base",
        "pumice.libraries.transformers:number_pipelines_devices",
        "a pipeline would take device 0, which is its default, for the CPU",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.modeling_utils",
        "pumice.libraries.warming_up:skip_in_transformers",
        "loading asks for one tensor as large as the model, which may pass the driver's limit",
    ),
    Patch(
        DIFFUSERS,
        "diffusers.utils.torch_utils",
        "pumice.libraries.diffusers:find_the_device",
        "it may have looked for a device too early, and would use float64, which some devices lack",
    ),
    Patch(
        DIFFUSERS,
        "diffusers.pipelines.pipeline_utils",
        "pumice.libraries.diffusers:accept_its_names",
        "a pipeline's device_map takes only the name that was found at import",
    ),
    Patch(
        DIFFUSERS,
        "diffusers.models.model_loading_utils",
        "pumice.libraries.warming_up:skip_in_diffusers",
        "loading asks for one tensor half as large as the model, which may pass the driver's limit",
    ),
    Patch(
        SENTENCE_TRANSFORMERS,
        "sentence_transformers.util.environment",
        "pumice.libraries.sentence_transformers:default_to_the_device",
        "its models would stay on the CPU",
    ),
    Patch(
        LIGHTNING,
        "lightning.fabric",
        "pumice.libraries.lightning:extend_fabric",
        "Fabric chooses only among its own accelerators",
    ),
    Patch(
        LIGHTNING,
        "lightning.pytorch",
        "pumice.libraries.lightning:extend_trainer",
        "its Trainer chooses only among its own accelerators",
    ),
    Patch(
        PYTORCH_LIGHTNING,
        "lightning_fabric",
        "pumice.libraries.lightning:extend_standalone_fabric",
        "Fabric chooses only among its own accelerators",
    ),
    Patch(
        PYTORCH_LIGHTNING,
        "pytorch_lightning",
        "pumice.libraries.lightning:extend_standalone_trainer",
        "its Trainer chooses only among its own accelerators",
    ),
    Patch(
        ULTRALYTICS,
        "ultralytics.utils.torch_utils",
        "pumice.libraries.ultralytics:select_the_device",
        "it refuses the device's name and its index",
    ),
    Patch(
        ULTRALYTICS,
        "ultralytics.utils.ops",
        "pumice.libraries.ultralytics:time_queued_work",
        "its timers would not wait for the device",
    ),
    Patch(
        ULTRALYTICS,
        "ultralytics.engine.trainer",
        "pumice.libraries.ultralytics:scale_the_loss",
        "it would train in float16 with no scaling of the loss",
    ),
]

_FOR_QUANTIZED_WEIGHTS = [
    Patch(
        BITSANDBYTES,
        "bitsandbytes",
        "pumice.torch.quantized.bitsandbytes:register",
        "its kernels for any device write the weights out, and have no 8-bit optimizers",
    ),
    Patch(
        QUANTO,
        "optimum.quanto",
        "pumice.torch.quantized.quanto:register",
        "its kernels for any device write the weights out",
    ),
    Patch(
        TORCHAO,
        "torchao",
        "pumice.torch.quantized.torchao:register",
        "its int4 formats need CUDA, and its product of int8s waits for the device",
    ),
    Patch(
        GGUF,
        "gguf",
        "pumice.torch.quantized.gguf:register",
        "its errors for a damaged file name no tensor",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.quantizers.auto",
        "pumice.torch.quantized.transformers:keep_gguf_packed",
        "it would unpack a GGUF file's weights as it loads them",
    ),
    Patch(
        TRANSFORMERS,
        "transformers.quantizers.auto",
        "pumice.torch.quantized.placing:in_transformers",
        "with no device_map, a bitsandbytes model would go to the CPU",
    ),
    Patch(
        DIFFUSERS,
        "diffusers.quantizers.bitsandbytes",
        "pumice.torch.quantized.placing:in_diffusers",
        "it refuses bitsandbytes without one of the GPUs that it knows",
    ),
    Patch(
        DIFFUSERS,
        "diffusers.quantizers.gguf.utils",
        "pumice.torch.quantized.diffusers:register",
        "it would write a GGUF layer's weights out at each call",
    ),
]

FOR_THE_DEVICE = [
    *_FOR_QUANTIZED_WEIGHTS,
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.compiling:register",
        "Inductor has no code for the device",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.profiler:register",
        "the profiler would not see the kernels, which run fused and later than their operations",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.tracing:register",
        "an exported graph would take every convolution's result for contiguous",
    ),
    Patch(
        TORCH,
        "torch.nn.attention.flex_attention",
        "pumice.torch.flex_attention:register",
        "flex_attention refuses the device, and would store every score",
    ),
    Patch(
        TORCH,
        "torch.nested._internal.ops",
        "pumice.torch.composed.jagged:attend_on_the_device",
        "attention on jagged tensors needs CUDA's kernels, or the older kind of nested tensor",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.chunked_loss:register",
        "`linear_cross_entropy` would round its logits to 16 bits",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.without_float64:register",
        "printing and GradScaler use float64, which many GPUs lack",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.sending:register",
        "other processes cannot share the device's memory",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.composed.layers:take_plain_paths",
        "transformer layers would infer through single operators and nested tensors",
    ),
    *_FOR_LIBRARIES,
]
"""What `import pumice.torch` asks for."""

FOR_KERAS_2 = [
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.arguments:install",
        "Keras 2's scripts use arguments that have been renamed",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.optimizers:install",
        "Keras 2's scripts give optimizers lr and decay",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.layers:install",
        "Keras 2's scripts give layers their input's shape and their weights",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.models:install",
        "Keras 2's scripts call predict_classes, and give all outputs one list of metrics",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.generators:install",
        "Keras 2's scripts call fit_generator and its kin",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.logs:install",
        "Keras 2's scripts know accuracy as acc",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.files:install",
        "Keras 2's scripts save and load HDF5 files under names that it refuses",
    ),
    Patch(
        KERAS,
        "keras",
        "pumice.run.keras2.names:install",
        "Keras 2's scripts import modules and functions that have moved",
    ),
]
"""Part of `FOR_RUN`. These serve any of Keras's back ends."""

FOR_RUN = [
    *FOR_KERAS_2,
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.module:redirect",
        "scripts ask torch.cuda about devices, memory, streams and seeds",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.placement:redirect",
        'scripts make, move and load tensors on "cuda"',
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.tensor_types:redirect",
        "older scripts use torch.cuda.FloatTensor and its kin",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.autocast:redirect",
        'scripts ask for mixed precision on "cuda"',
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.parallel:redirect",
        "NCCL, Gloo and DataParallel refuse the device's tensors",
    ),
]
"""What `pumice run` asks for, beside the device's."""

FOR_THE_STAND_IN = [
    Patch(
        KERAS,
        "keras.src.utils.module_utils",
        "pumice.run.hiding_tensorflow:from_keras",
        "it would take the stand-in for TensorFlow itself",
    ),
    Patch(
        TENSORBOARD,
        "tensorboard.compat",
        "pumice.run.hiding_tensorflow:from_tensorboard",
        "it would take the stand-in for TensorFlow itself",
    ),
    Patch(
        KERAS,
        "tensorflow",
        "tensorflow._eager:install",
        "tf.keras scripts call .numpy() on any tensor",
    ),
]
"""What it also asks for where TensorFlow is not installed."""

FOR_KERAS = [
    Patch(
        KERAS,
        "pumice.keras",
        "pumice.keras.placement:install",
        'to keras.device a GPU is "cuda", and models do not follow it',
    ),
    Patch(
        KERAS,
        "pumice.keras",
        "pumice.keras.steps:install",
        "steps would wait for the device, and be cut into different windows each time",
    ),
]
"""What `import pumice.keras` asks for."""

FOR_ONNX = [
    Patch(
        ONNXRUNTIME,
        "onnxruntime",
        "pumice.libraries.onnxruntime:note_given_weights",
        "it shows a plug-in no weight from add_initializer, and has no way to list them",
    ),
]
"""What `import pumice.onnx` asks for."""

FOR_TENSORFLOW = [
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.adapting:run_without_xla",
        "Keras compiles with XLA as soon as it sees a GPU, and XLA has no compiler for this one",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.adapting:call_eager_kernels_directly",
        "it wraps each in a function, which sends a result that is on the host to the device and back",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.late_errors:raise_through_numpy",
        "np.array would hide an error of the queued work, and give its invalid result",
    ),
    Patch(
        KERAS,
        "keras.src.utils.python_utils",
        "pumice.tensorflow.late_errors:raise_through_keras",
        "fit, evaluate and predict ignore any error in reading a step's results",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.adapting:keep_exported_graphs_plain",
        "a frozen graph would ask for kernels that only this device has",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.adapting:report_memory",
        "it counts only memory that it pools itself",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.adapting:mirror_without_collectives",
        "MirroredStrategy sums through collectives, which need NCCL or kernels that work in place",
    ),
    Patch(
        TENSORFLOW,
        "pumice.tensorflow.plugin",
        "pumice.tensorflow.naming:answer_to_gpu",
        "a build for CUDA lets no other device be of the type GPU",
    ),
    Patch(
        KERAS,
        "keras.src.trainers.data_adapters.array_data_adapter",
        "pumice.tensorflow.adapting:keep_keras_data_on_the_host",
        "a whole data set of arrays would go to the device and back",
    ),
    Patch(
        TF_KERAS,
        "tf_keras.src.engine.data_adapter",
        "pumice.tensorflow.adapting:keep_tf_keras_data_on_the_host",
        "a whole data set of arrays would go to the device and back",
    ),
    Patch(
        KERAS,
        "keras.src.backend.tensorflow.rnn",
        "pumice.tensorflow.adapting:keep_keras_from_cudnn",
        "its recurrent layers call cuDNN on any GPU",
    ),
    Patch(
        KERAS,
        "keras.src.optimizers.base_optimizer",
        "pumice.tensorflow.adapting:end_eager_steps",
        "eager steps would be cut into different windows each time",
    ),
    Patch(
        TF_KERAS,
        "tf_keras.src.layers.rnn.gru_lstm_utils",
        "pumice.tensorflow.adapting:keep_tf_keras_from_cudnn",
        "its recurrent layers call cuDNN on any GPU",
    ),
]
"""What comes with TensorFlow's plug-in."""

PATCHES = FOR_THE_DEVICE + FOR_RUN + FOR_THE_STAND_IN + FOR_KERAS + FOR_ONNX + FOR_TENSORFLOW
"""In the order in which they apply, so a later one wraps an earlier one."""
