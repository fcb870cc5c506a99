-- Code that jumps instead of calling, with tables in front of it; a copying collector, exceptions,
-- green threads on several capabilities, transactions, and callbacks from C.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Foreign
import Foreign.C
import GHC.Conc
import System.Environment
import System.IO
import System.Mem
import System.Posix.Files (fileExist)

type Comparison = Ptr CInt -> Ptr CInt -> IO CInt

foreign import ccall "wrapper" wrap :: Comparison -> IO (FunPtr Comparison)
foreign import ccall qsort :: Ptr CInt -> CSize -> CSize -> FunPtr Comparison -> IO ()

deep :: Int -> IO Int -> IO Int
deep 0 atBottom = atBottom
deep depth atBottom = do
  below <- deep (depth - 1) atBottom
  return $! below + length (show depth)

exceptions :: IO Int
exceptions = fmap sum . forM [1 .. 20] $ \depth ->
  deep depth (evaluate (depth `div` 0)) `catch` \thrown ->
    return (length (show (thrown :: ArithException)))

threads :: IO Int
threads = do
  results <- newTVarIO []
  sleeper <- forkIO (forever (threadDelay 1000000))
  forM_ [1 .. 10] $ \i -> forkIO $ do
    result <- deep 200 (yield >> return i)
    atomically (readTVar results >>= writeTVar results . (result :))
  killThread sleeper
  atomically $ readTVar results >>= \done -> if length done < 10 then retry else return (sum done)

callbacks :: IO Int
callbacks =
  bracket (wrap (\a b -> liftM2 (-) (peek a) (peek b))) freeHaskellFunPtr $ \comparison ->
    withArray [i * 7919 `mod` 1009 | i <- [0 .. 199]] $ \numbers -> do
      qsort numbers 200 4 comparison
      fromIntegral <$> peekElemOff numbers 100

run :: Int -> IO ()
run rounds = when (rounds > 0) $ do
  print =<< sequence [deep 5000 (performGC >> return 0), exceptions, threads, callbacks]
  hFlush stdout
  stop <- fileExist "stop"
  unless stop (run (rounds - 1))

main :: IO ()
main = run . read . head =<< getArgs
